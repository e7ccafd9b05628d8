#include "kernels/expert/routing.h"

#include "kernels/matmul/linear.h"

// Of those not yet kept; the first of equals.
static int64_t heaviest(const ColiRoute *routes, const bool *kept, int64_t count) {
  int64_t best = -1;
  for (int64_t i = 0; i < count; i++) {
    if (!kept[i] && (best < 0 || routes[i].weight > routes[best].weight)) best = i;
  }
  return best;
}

static float weight_of(const ColiRoute *routes, int64_t count) {
  float total = 0;
  for (int64_t i = 0; i < count; i++) total += routes[i].weight;
  return total;
}

static void trim_row(ColiExpertStore *store, ColiRoute *routes, int64_t top_k, bool renormalise) {
  const ColiStoreOptions *options = &store->options;
  int64_t chosen = options->trim_count ? coli_min(options->trim_count, top_k) : top_k, count = 0;
  bool by_mass = options->trim_mass > 0 && options->trim_mass < 1, kept[top_k];
  float total = weight_of(routes, top_k), enough = (float)options->trim_mass * weight_of(routes, chosen), weight = 0;
  memset(kept, 0, sizeof kept);
  for (; count < chosen && !(by_mass && count > 0 && weight >= enough); count++) {
    int64_t next = heaviest(routes, kept, chosen);
    kept[next] = true;
    weight += routes[next].weight;
  }
  store->stats.weight += total;
  if (count == top_k) return;
  store->stats.trimmed += top_k - count;
  store->stats.trimmed_weight += total - weight;
  for (int64_t i = 0; i < top_k; i++) {
    if (!kept[i]) routes[i].expert = COLI_TRIMMED;
    if (renormalise && weight > 0) routes[i].weight *= total / weight;
  }
}

void coli_trim_routes(ColiExpertStore *store, ColiRoute *routes, int64_t rows, int64_t top_k, bool renormalise) {
  store->stats.picks += rows * top_k;
  if (store->options.trim_mass == 0 && store->options.trim_count == 0) return;
  for (int64_t row = 0; row < rows; row++) trim_row(store, routes + row * top_k, top_k, renormalise);
}

// A decode step of every session, or the end of a prompt, whose last row alone reaches the last layer.
enum { GUESSED_ROWS = COLI_MAX_SLOTS };

static void guess(ColiRun *run, ColiExperts *next, const float *in, const ColiRouter *router, bool whole_batch) {
  const ColiStoreOptions *options = &coli_experts_store(next)->options;
  ColiScoring scoring = router->scoring;
  int64_t ranks = options->pilot > 0 ? options->pilot : coli_min(scoring.top_k, COLI_MAX_GUESSES);
  if (options->trim_count) ranks = coli_min(ranks, options->trim_count);
  int64_t eligible =
      scoring.kept_groups < scoring.groups ? scoring.experts / scoring.groups * scoring.kept_groups : scoring.experts;
  ranks = coli_min(ranks, scoring.table ? scoring.top_k : eligible);
  if (!scoring.table) scoring.top_k = ranks;

  float scores[run->rows * router->weight->rows];
  ColiRoute routes[run->rows * scoring.top_k];
  int32_t guesses[ranks * run->rows];
  coli_linear(run, in, 1, &(ColiProjection){scores, router->weight, router->bias});
  coli_route_scored(run, routes, scores, scoring);
  for (int64_t i = 0; i < ranks * run->rows; i++)
    guesses[i] = routes[i % run->rows * scoring.top_k + i / run->rows].expert;
  coli_experts_prefetch(next, guesses, ranks, run->rows, whole_batch);
}

void coli_look_ahead(const ColiRun *run, ColiExperts *experts, const ColiRouter *router) {
  _Static_assert(sizeof *router <= COLI_ROUTER_BYTES, "a layer has room for its router");
  memcpy(coli_experts_router(experts), router, sizeof *router);
  ColiExperts *next = coli_experts_ahead(experts);
  if (!next || !router->weight || run->rows == 0) return;
  ColiRouter theirs;
  memcpy(&theirs, coli_experts_router(next), sizeof theirs);
  if (!theirs.weight || theirs.weight->columns != router->weight->columns) return;
  ColiRun last = *run;
  int64_t skipped = coli_max(0, run->rows - GUESSED_ROWS);
  last.rows -= skipped;
  last.tokens += skipped;
  guess(&last, next, router->in + skipped * router->weight->columns, &theirs, skipped == 0);
}
