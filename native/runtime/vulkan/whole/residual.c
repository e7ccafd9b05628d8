// Twins of the kernels that treat each row alone.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/residual/add.h"
#include "kernels/residual/bound.h"
#include "kernels/residual/gate.h"
#include "kernels/residual/norm.h"
#include "kernels/residual/slice.h"
#include "kernels/residual/weigh.h"

extern const ColiShader coli_shader_whole_pointwise, coli_shader_whole_norm, coli_shader_whole_slice;

typedef struct {
  const float *other, *factors;
  int64_t row_step, column_step;
  double number;
} Operands;

static void pointwise(ColiRun *run, uint32_t operation, float *x, int64_t width, Operands operands) {
  ColiWhole *whole = coli_whole_of(run);
  ColiPointwisePush push = {.x = coli_writes(whole, x),
                            .other = coli_reads(whole, operands.other),
                            .factors = coli_reads(whole, operands.factors),
                            .rows = run->rows,
                            .width = width,
                            .row_step = operands.row_step,
                            .column_step = operands.column_step,
                            .number = operands.number};
  coli_record_threads(whole, &coli_shader_whole_pointwise, operation, &push, sizeof push, run->rows * width);
}

void coli_add(ColiRun *run, float *x, const float *branch, int64_t width, double scale) {
  pointwise(run, COLI_POINTWISE_ADD, x, width, (Operands){.other = branch, .number = scale});
}

void coli_add_weighted(ColiRun *run, float *x, const float *branch, int64_t width, ColiColumn weights) {
  pointwise(run, COLI_POINTWISE_ADD_WEIGHTED, x, width,
            (Operands){.other = branch, .factors = weights.rows + weights.column, .row_step = weights.width});
}

void coli_scale(ColiRun *run, float *x, int64_t width, double scale) {
  pointwise(run, COLI_POINTWISE_SCALE, x, width, (Operands){.number = scale});
}

void coli_multiply(ColiRun *run, float *x, const float *by, int64_t width) {
  pointwise(run, COLI_POINTWISE_MULTIPLY, x, width, (Operands){.factors = by, .row_step = width, .column_step = 1});
}

void coli_apply_gain(ColiRun *run, float *x, int64_t width, const float *gain) {
  pointwise(run, COLI_POINTWISE_MULTIPLY, x, width, (Operands){.factors = gain});
}

void coli_gate(ColiRun *run, float *x, const float *gate, int64_t width, int64_t gate_width, bool silu) {
  pointwise(run, silu ? COLI_POINTWISE_SILU : COLI_POINTWISE_SIGMOID, x, width,
            (Operands){.factors = gate, .row_step = gate_width, .column_step = gate_width > 1});
}

void coli_clip(ColiRun *run, float *x, int64_t width, double limit) {
  pointwise(run, COLI_POINTWISE_CLIP, x, width, (Operands){.number = limit});
}

void coli_squash(ColiRun *run, float *x, int64_t width, double limit) {
  pointwise(run, COLI_POINTWISE_SQUASH, x, width, (Operands){.number = limit});
}

void coli_norm(ColiRun *run, float *out, const float *in, ColiNorm norm) {
  ColiWhole *whole = coli_whole_of(run);
  ColiNormPush push = {.outputs = coli_writes(whole, out),
                       .inputs = coli_reads(whole, in),
                       .gain = coli_reads(whole, norm.gain),
                       .bias = coli_reads(whole, norm.bias),
                       .groups = run->rows * norm.groups,
                       .width = norm.width,
                       .learned_groups = norm.gain_per_group ? norm.groups : 1,
                       .centred = norm.centred,
                       .eps = norm.eps,
                       .gain_offset = norm.gain_offset};
  coli_record_groups(whole, &coli_shader_whole_norm, 0, &push, sizeof push, push.groups);
}

void coli_rms_norm(ColiRun *run, float *out, const float *in, const float *gain, int64_t groups, int64_t width,
                   double eps) {
  coli_norm(run, out, in, (ColiNorm){.gain = gain, .groups = groups, .width = width, .eps = eps});
}

void coli_slice(ColiRun *run, float *out, const float *in, ColiSlice slice) {
  ColiWhole *whole = coli_whole_of(run);
  if (slice.count == 0) return;
  ColiSlicePush push = {.to = coli_writes(whole, out + slice.to),
                        .from = coli_reads(whole, in + slice.from),
                        .groups = run->rows * slice.groups,
                        .count = slice.count,
                        .to_width = slice.to_width,
                        .from_width = slice.from_width};
  coli_record_threads(whole, &coli_shader_whole_slice, 0, &push, sizeof push, push.groups * slice.count);
}
