// Picks are grouped by expert, so each expert is leased once a batch and multiplies all its tokens together.
// Every pick has a row of its own for its result and the rows are added in route order, so neither the order in which
// experts run, which the cache decides, nor the rank that runs them can change a bit.
#include "kernels/expert/mixture.h"

#include "kernels/rows.h"
#include "kernels/simd.h"
#include "runtime/storage/delegate.h"

enum { MAX_WAVE = 64 }; // experts leased at once

typedef struct {
  float *out;
  const ColiRoute *routes;
  ColiPicks picks;
} Mixture;

static void sort_picks(Mixture *job, int64_t rows, int32_t *starts, int32_t *order) {
  int64_t top_k = job->picks.top_k, picks = rows * top_k, experts = coli_experts_count(job->picks.experts);
  memset(starts, 0, (size_t)(experts + 2) * sizeof *starts);
  for (int64_t pick = 0; pick < picks; pick++) starts[job->routes[pick].expert + 2]++;
  for (int64_t expert = 0; expert < experts; expert++) starts[expert + 2] += starts[expert + 1];
  for (int32_t pick = 0; pick < picks; pick++) {
    int32_t at = starts[job->routes[pick].expert + 1]++;
    order[at] = pick;
    order[picks + at] = (int32_t)(pick / top_k);
  }
  job->picks.starts = starts;
  job->picks.sorted_picks = order;
  job->picks.sorted_rows = order + picks;
}

static ColiGatedGroup group_of(const ColiPicks *picks, ColiLease lease) {
  const ColiMatrix *parts = lease.weights->parts;
  int64_t start = picks->starts[lease.expert], inner = parts[COLI_GATE].rows;
  return (ColiGatedGroup){.gate = &parts[COLI_GATE],
                          .up = &parts[COLI_UP],
                          .down = &parts[COLI_DOWN],
                          .tokens = picks->starts[lease.expert + 1] - start,
                          .in_rows = picks->sorted_rows + start,
                          .out_rows = picks->sorted_picks + start,
                          .inner = (char *)picks->inner + start * coli_inner_row_bytes(inner),
                          .biases = coli_expert_biases(picks, lease.expert, inner)};
}

void coli_run_picks(ColiRun *run, const ColiPicks *picks) {
  ColiInput input = coli_experts_are_mixed(picks->experts) ? coli_float_input(picks->in, picks->width) : (ColiInput){0};
  ColiLease leases[MAX_WAVE];
  ColiGatedGroup groups[MAX_WAVE];
  for (int64_t count; (count = coli_experts_lease(picks->experts, leases, MAX_WAVE, run->error));) {
    for (int64_t i = 0; i < count; i++) groups[i] = group_of(picks, leases[i]);
    if (!input.rows) input = coli_input_for(run, groups->gate, picks->in);
    coli_gated_groups(run, picks->results, input, groups, count, picks->activation);
    for (int64_t i = 0; i < count; i++) coli_expert_release(picks->experts, leases[i].expert);
  }
}

static void combine_row(const Mixture *job, int64_t row) {
  int64_t top_k = job->picks.top_k, width = job->picks.width;
  for (int64_t i = 0; i < width; i += LANES) {
    vf sum = {0};
    for (int64_t pick = row * top_k; pick < (row + 1) * top_k; pick++) {
      if (job->routes[pick].expert == COLI_TRIMMED) continue;
      sum = vfma(vload_first(job->picks.results + pick * width + i, width - i), vsplat(job->routes[pick].weight), sum);
    }
    vstore_first(job->out + row * width + i, sum, width - i);
  }
}
COLI_ROW_TASK(combine_rows, combine_row)

void coli_biased_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes,
                         int64_t top_k, int64_t width, ColiActivation activation, ColiMixtureScratch scratch,
                         ColiRouter router, ColiBiases biases) {
  int32_t starts[COLI_MAX_EXPERTS_PER_LAYER + 2];
  Mixture job = {
      out, routes, {experts, in, top_k, width, activation, biases, .inner = scratch.inner, .results = scratch.results}};
  ColiExpertStore *store = coli_experts_store(experts);
  coli_trim_routes(store, routes, run->rows, top_k, router.scoring.renormalise);
  sort_picks(&job, run->rows, starts, scratch.order);
  coli_experts_request(experts, starts, run->rows);
  if (store->delegate) store->delegate->begin(store->delegate, run, &job.picks);
  coli_look_ahead(run, experts, &router);
  coli_run_picks(run, &job.picks);
  if (store->delegate) store->delegate->finish(store->delegate, run, &job.picks);
  coli_for_rows(run, run->rows, top_k * width, combine_rows, &job);
}

void coli_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes, int64_t top_k,
                  int64_t width, ColiActivation activation, ColiMixtureScratch scratch, ColiRouter router) {
  coli_biased_mixture(run, out, in, experts, routes, top_k, width, activation, scratch, router, (ColiBiases){0});
}
