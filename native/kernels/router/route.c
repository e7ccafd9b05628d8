#include "kernels/router/route.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  ColiRoute *routes;
  float *scores;
  int64_t experts, top_k;
  bool renormalise;
} Routing;

// An insertion sort of the best few. Whatever the scores, NaN included, the experts chosen are valid and distinct.
static void choose(ColiRoute *best, int64_t top_k, const float *scores, int64_t experts) {
  for (int32_t expert = 0; expert < experts; expert++) {
    int64_t at = coli_min(expert, top_k);
    for (; at > 0 && scores[expert] > best[at - 1].weight; at--) {
      if (at < top_k) best[at] = best[at - 1];
    }
    if (at < top_k) best[at] = (ColiRoute){expert, scores[expert]};
  }
}

static void route_row(const Routing *job, int64_t row) {
  int64_t experts = job->experts;
  float *scores = job->scores + row * experts, total = 0;
  ColiRoute *routes = job->routes + row * job->top_k;
  choose(routes, job->top_k, scores, experts);
  float largest = routes[0].weight;
  for (int64_t i = 0; i < experts; i += LANES)
    vstore_first(scores + i, vexp(vload_first(scores + i, experts - i) - largest), experts - i);
  for (int64_t i = 0; i < (job->renormalise ? job->top_k : experts); i++)
    total += scores[job->renormalise ? routes[i].expert : i];
  for (int64_t i = 0; i < job->top_k; i++) routes[i].weight = scores[routes[i].expert] / total;
}
COLI_ROW_TASK(route_rows, route_row)

void coli_route_softmax(ColiRun *run, ColiRoute *routes, float *scores, int64_t experts, int64_t top_k,
                        bool renormalise) {
  coli_for_rows(run, run->rows, 16 * experts, route_rows, &(Routing){routes, scores, experts, top_k, renormalise});
}
