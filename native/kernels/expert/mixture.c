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
  // Expert e has sorted picks starts[e] to starts[e + 1].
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

// Resident experts go first: they would otherwise be evicted by this very batch, and the rest can load meanwhile.
static int64_t list_needed(const Mixture *job, int32_t *needed) {
  int64_t count = 0;
  for (int resident = 1; resident >= 0; resident--) {
    for (int32_t expert = 0; expert < coli_experts_count(job->experts); expert++) {
      if (job->starts[expert + 1] == job->starts[expert] || coli_expert_is_resident(job->experts, expert) != resident)
        continue;
      needed[count++] = expert;
      coli_expert_prefetch(job->experts, expert);
    }
  }
  return count;
}

static ColiBiases biases_of(const Mixture *job, int64_t expert, int64_t inner) {
  ColiBiases biases = job->biases;
  if (!biases.gate) return biases;
  biases.gate += expert * 2 * inner;
  biases.up += expert * 2 * inner;
  biases.down += expert * job->width;
  return biases;
}

static void run_wave(Mixture *job, const int32_t *experts, int64_t count) {
  ColiGatedGroup groups[MAX_WAVE];
  int64_t leased = 0;
  for (; leased < count; leased++) {
    const ColiExpert *expert = coli_expert_lease(job->experts, experts[leased], job->run->error);
    if (!expert) break;
    const ColiMatrix *parts = expert->parts;
    int64_t start = job->starts[experts[leased]];
    groups[leased] =
        (ColiGatedGroup){.gate = &parts[COLI_GATE],
                         .up = &parts[COLI_UP],
                         .down = &parts[COLI_DOWN],
                         .tokens = job->starts[experts[leased] + 1] - start,
                         .in_rows = job->sorted_rows + start,
                         .out_rows = job->sorted_picks + start,
                         .inner = (char *)job->scratch.inner + start * coli_inner_row_bytes(parts[COLI_GATE].rows),
                         .biases = biases_of(job, experts[leased], parts[COLI_GATE].rows)};
    if (!job->input.rows) job->input = coli_input_for(job->run, &parts[COLI_GATE], job->in);
  }
  if (leased == count) coli_gated_groups(job->run, job->scratch.results, job->input, groups, count, job->activation);
  while (leased > 0) coli_expert_release(job->experts, experts[--leased]);
}

static void combine_row(const Mixture *job, int64_t row) {
  for (int64_t i = 0; i < job->width; i += LANES) {
    vf sum = {0};
    for (int64_t pick = row * job->top_k; pick < (row + 1) * job->top_k; pick++) {
      sum = vfma(vload_first(job->scratch.results + pick * job->width + i, job->width - i),
                 vsplat(job->routes[pick].weight), sum);
    }
    vstore_first(job->out + row * job->width + i, sum, job->width - i);
  }
}
COLI_ROW_TASK(combine_rows, combine_row)

void coli_biased_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, const ColiRoute *routes,
                         int64_t top_k, int64_t width, ColiActivation activation, ColiMixtureScratch scratch,
                         ColiBiases biases) {
  int32_t starts[COLI_MAX_EXPERTS_PER_LAYER + 2], needed[COLI_MAX_EXPERTS_PER_LAYER];
  Mixture job = {run, out, in, experts, routes, top_k, width, activation, scratch, biases, .starts = starts};
  if (coli_experts_are_mixed(experts)) job.input = coli_float_input(in, width);
  sort_picks(&job);
  int64_t count = list_needed(&job, needed), wave = coli_min(MAX_WAVE, coli_experts_slots(experts));
  for (int64_t done = 0; done < count && coli_ok(run->error); done += wave)
    run_wave(&job, needed + done, coli_min(wave, count - done));
  coli_for_rows(run, run->rows, top_k * width, combine_rows, &job);
}

void coli_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, const ColiRoute *routes,
                  int64_t top_k, int64_t width, ColiActivation activation, ColiMixtureScratch scratch) {
  coli_biased_mixture(run, out, in, experts, routes, top_k, width, activation, scratch, (ColiBiases){0});
}
