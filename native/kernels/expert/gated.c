#include "kernels/expert/gated.h"

#include "kernels/matmul/multiplier.h"
#include "kernels/matmul/strip.h"
#include "kernels/simd.h"

typedef struct {
  const ColiRun *run;
  float *out;
  ColiInput input;
  const ColiGatedGroup *groups;
  ColiActivation activation;
  int64_t slices; // tasks for one block of a group's tokens
} Gated;

static int64_t blocks_of(const ColiGatedGroup *group) { return coli_ceil_div(group->tokens, COLI_STRIP_TOKENS); }

static const ColiGatedGroup *group_of(const Gated *job, int64_t task, int64_t *first_token) {
  const ColiGatedGroup *group = job->groups;
  int64_t block = task / job->slices;
  while (block >= blocks_of(group)) block -= blocks_of(group++);
  *first_token = block * COLI_STRIP_TOKENS;
  return group;
}

static ColiInput inner_input(const Gated *job, const ColiGatedGroup *group) {
  ColiInputForm form = coli_input_form(job->run, group->down);
  return (ColiInput){form, group->inner, coli_input_row_bytes(form, group->down->columns)};
}

COLI_INLINE vf softened(vf value, double soft) { return soft > 0 ? vtanh(value / (float)soft) * (float)soft : value; }

COLI_INLINE vf activate(const ColiActivation *activation, bool gelu, vf gate, vf up) {
  float limit = (float)activation->limit;
  if (limit > 0) {
    gate = vmin(vsplat(limit), gate);
    up = vclamp(up, -limit, limit);
  }
  vf sloped = activation->slope != 0 ? gate * (float)activation->slope : gate;
  // (1 + tanh(y)) / 2 is sigmoid(2y), and GELU's y is sqrt(2 / pi) x (gate + 0.044715 gate^3).
  vf opening = vsigmoid(gelu ? sloped * 1.59576912f * (1.0f + 0.044715f * gate * gate) : sloped);
  return softened(gate, activation->soft_gate) * opening *
         (softened(up, activation->soft_up) + (float)activation->up_offset);
}

// Adds the biases of a strip's `count` outputs, which lie `step` apart, for each token.
static void add_biases(ColiStripRow *products, int tokens, const float *biases, int64_t step, int64_t count) {
  for (int t = 0; t < tokens; t++) {
    for (int64_t i = 0; i < coli_min(count, COLI_STRIP_ROWS); i++) products[t][i] += biases[i * step];
  }
}

// A slice is one int8 record wide, so it can be rounded for `down` at once, with no round of the threads between.
COLI_INLINE void activate_slice(const Gated *job, int64_t task, bool gelu) {
  enum { STRIPS = COLI_PACKED_COLUMNS / COLI_STRIP_ROWS };
  int64_t first, row = task % job->slices * COLI_PACKED_COLUMNS;
  const ColiGatedGroup *group = group_of(job, task, &first);
  int64_t count = coli_min(COLI_PACKED_COLUMNS, group->gate->rows - row);

  ColiTokens tokens;
  _Alignas(64) ColiStripRow gates[STRIPS][COLI_STRIP_TOKENS], ups[STRIPS][COLI_STRIP_TOKENS];
  coli_gather_tokens(&tokens, job->input, group->in_rows, first, group->tokens);
  for (int64_t i = 0; i < count; i += COLI_STRIP_ROWS)
    coli_strip(gates[i / COLI_STRIP_ROWS], group->gate, row + i, &tokens);
  for (int64_t i = 0; i < count; i += COLI_STRIP_ROWS)
    coli_strip(ups[i / COLI_STRIP_ROWS], group->up, row + i, &tokens);
  const ColiBiases *biases = &group->biases;
  for (int64_t i = 0; biases->gate && i < count; i += COLI_STRIP_ROWS) {
    int64_t at = (row + i) * biases->step;
    add_biases(gates[i / COLI_STRIP_ROWS], tokens.count, biases->gate + at, biases->step, count - i);
    add_biases(ups[i / COLI_STRIP_ROWS], tokens.count, biases->up + biases->up_first + at, biases->step, count - i);
  }

  ColiInput inner = inner_input(job, group);
  for (int t = 0; t < tokens.count; t++) {
    _Alignas(64) float activated[COLI_PACKED_COLUMNS];
    for (int64_t i = 0; i < count; i += LANES) {
      vf gate = vload_first(&gates[i / COLI_STRIP_ROWS][t][i % COLI_STRIP_ROWS], count - i);
      vf up = vload_first(&ups[i / COLI_STRIP_ROWS][t][i % COLI_STRIP_ROWS], count - i);
      vstore(activated + i, activate(&job->activation, gelu, gate, up));
    }
    char *to = group->inner + (first + t) * inner.row_bytes + coli_input_row_bytes(inner.form, row);
    if (inner.form == COLI_INPUT_FLOAT) {
      memcpy(to, activated, (size_t)count * sizeof *activated);
    } else {
      coli_pack((ColiPacked *)to, activated, count, inner.form);
    }
  }
}

static void swish_slice(const void *job, int64_t task) { activate_slice(job, task, false); }
static void gelu_slice(const void *job, int64_t task) { activate_slice(job, task, true); }

static void project_down(const void *argument, int64_t task) {
  const Gated *job = argument;
  int64_t first, row = task % job->slices * COLI_STRIP_ROWS;
  const ColiGatedGroup *group = group_of(job, task, &first);
  int64_t width = group->down->rows, count = coli_min(COLI_STRIP_ROWS, width - row);

  ColiTokens tokens;
  _Alignas(64) ColiStripRow products[COLI_STRIP_TOKENS];
  coli_gather_tokens(&tokens, inner_input(job, group), NULL, first, group->tokens);
  coli_strip(products, group->down, row, &tokens);
  if (group->biases.down) add_biases(products, tokens.count, group->biases.down + row, 1, count);
  for (int t = 0; t < tokens.count; t++) {
    float *to = job->out + (group->out_rows ? group->out_rows[first + t] : first + t) * width + row;
    for (int64_t i = 0; i < count; i += LANES) vstore_first(to + i, vload(products[t] + i), count - i);
  }
}

void coli_gated_groups(ColiRun *run, float *out, ColiInput input, const ColiGatedGroup *groups, int64_t count,
                       ColiActivation activation) {
  int64_t blocks = 0;
  for (int64_t i = 0; i < count; i++) blocks += blocks_of(&groups[i]);
  if (blocks == 0) return;
  Gated job = {run, out, input, groups, activation, coli_ceil_div(groups->gate->rows, COLI_PACKED_COLUMNS)};
  coli_parallel(run->pool, blocks * job.slices, activation.gelu ? gelu_slice : swish_slice, &job);
  job.slices = coli_ceil_div(groups->down->rows, COLI_STRIP_ROWS);
  coli_parallel(run->pool, blocks * job.slices, project_down, &job);
}

void coli_biased_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate,
                       const ColiMatrix *up, const ColiMatrix *down, ColiActivation activation, ColiBiases biases) {
  ColiGatedGroup group = {gate, up, down, run->rows, NULL, NULL, inner, biases};
  if (gate->address && up->address && down->address) {
    run->multiplier->gated(run->multiplier, run, out, in, &group, activation);
    return;
  }
  // Every format can read floats, so that is what a gate and an up matrix of different formats share.
  bool alike = coli_input_form(run, gate) == coli_input_form(run, up);
  coli_gated_groups(run, out, alike ? coli_input_for(run, gate, in) : coli_float_input(in, gate->columns), &group, 1,
                    activation);
}

void coli_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate, const ColiMatrix *up,
                const ColiMatrix *down, ColiActivation activation) {
  coli_biased_gated(run, out, in, inner, gate, up, down, activation, (ColiBiases){0});
}
