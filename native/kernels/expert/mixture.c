// Picks are grouped by expert, so each expert is leased once a batch and multiplies all its tokens together.
// Every pick has a row of its own for its result and the rows are added in route order, so the order in which
// experts run, which the cache decides, cannot change a bit.
#include "kernels/expert/mixture.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

enum { MAX_WAVE = 64 }; // experts leased at once

typedef struct {
  ColiRun *run;
  float *out;
  const float *in;
  ColiExperts *experts;
  const ColiRoute *routes;
  int64_t top_k, width;
  ColiActivation activation;
  ColiMixtureScratch scratch;
  ColiBiases biases;
  ColiInput input;
  // Expert e has sorted picks starts[e] to starts[e + 1]. Trimmed ones come before them all.
  int32_t *sorted_picks, *sorted_rows, *starts;
} Mixture;

static void sort_picks(Mixture *job) {
  int64_t picks = job->run->rows * job->top_k, experts = coli_experts_count(job->experts);
  job->sorted_picks = job->scratch.order;
  job->sorted_rows = job->scratch.order + picks;
  memset(job->starts, 0, (size_t)(experts + 2) * sizeof *job->starts);
  for (int64_t pick = 0; pick < picks; pick++) job->starts[job->routes[pick].expert + 2]++;
  for (int64_t expert = 0; expert < experts; expert++) job->starts[expert + 2] += job->starts[expert + 1];
  for (int32_t pick = 0; pick < picks; pick++) {
    int32_t at = job->starts[job->routes[pick].expert + 1]++;
    job->sorted_picks[at] = pick;
    job->sorted_rows[at] = (int32_t)(pick / job->top_k);
  }
}

static ColiBiases biases_of(const Mixture *job, int64_t expert, int64_t inner) {
  ColiBiases biases = job->biases;
  if (!biases.gate) return biases;
  biases.gate += expert * 2 * inner;
  biases.up += expert * 2 * inner;
  biases.down += expert * job->width;
  return biases;
}

static void run_wave(Mixture *job, const ColiLease *leases, int64_t count) {
  ColiGatedGroup groups[MAX_WAVE];
  for (int64_t i = 0; i < count; i++) {
    const ColiMatrix *parts = leases[i].weights->parts;
    int64_t expert = leases[i].expert, start = job->starts[expert];
    groups[i] =
        (ColiGatedGroup){.gate = &parts[COLI_GATE],
                         .up = &parts[COLI_UP],
                         .down = &parts[COLI_DOWN],
                         .tokens = job->starts[expert + 1] - start,
                         .in_rows = job->sorted_rows + start,
                         .out_rows = job->sorted_picks + start,
                         .inner = (char *)job->scratch.inner + start * coli_inner_row_bytes(parts[COLI_GATE].rows),
                         .biases = biases_of(job, expert, parts[COLI_GATE].rows)};
  }
  if (!job->input.rows) job->input = coli_input_for(job->run, groups->gate, job->in);
  coli_gated_groups(job->run, job->scratch.results, job->input, groups, count, job->activation);
  for (int64_t i = 0; i < count; i++) coli_expert_release(job->experts, leases[i].expert);
}

static void combine_row(const Mixture *job, int64_t row) {
  for (int64_t i = 0; i < job->width; i += LANES) {
    vf sum = {0};
    for (int64_t pick = row * job->top_k; pick < (row + 1) * job->top_k; pick++) {
      if (job->routes[pick].expert == COLI_TRIMMED) continue;
      sum = vfma(vload_first(job->scratch.results + pick * job->width + i, job->width - i),
                 vsplat(job->routes[pick].weight), sum);
    }
    vstore_first(job->out + row * job->width + i, sum, job->width - i);
  }
}
COLI_ROW_TASK(combine_rows, combine_row)

void coli_biased_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes,
                         int64_t top_k, int64_t width, ColiActivation activation, ColiMixtureScratch scratch,
                         ColiRouter router, ColiBiases biases) {
  int32_t starts[COLI_MAX_EXPERTS_PER_LAYER + 2];
  Mixture job = {run, out, in, experts, routes, top_k, width, activation, scratch, biases, .starts = starts};
  if (coli_experts_are_mixed(experts)) job.input = coli_float_input(in, width);
  coli_trim_routes(coli_experts_store(experts), routes, run->rows, top_k, router.scoring.renormalise);
  sort_picks(&job);
  coli_experts_request(experts, starts, run->rows);
  coli_look_ahead(run, experts, &router);
  ColiLease leases[MAX_WAVE];
  for (int64_t count; (count = coli_experts_lease(experts, leases, MAX_WAVE, run->error));)
    run_wave(&job, leases, count);
  coli_for_rows(run, run->rows, top_k * width, combine_rows, &job);
}

void coli_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes, int64_t top_k,
                  int64_t width, ColiActivation activation, ColiMixtureScratch scratch, ColiRouter router) {
  coli_biased_mixture(run, out, in, experts, routes, top_k, width, activation, scratch, router, (ColiBiases){0});
}
