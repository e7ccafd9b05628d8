#include "runtime/vulkan/products.h"

#include "runtime/vulkan/shader.h"
#include "shaders/layout.h"

extern const ColiShader coli_shader_narrow, coli_shader_wide;

#define SAME_FORMAT(name) _Static_assert(COLI_LAYOUT_##name == COLI_##name, "shaders/layout.h follows ColiFormat")
SAME_FORMAT(F32);
SAME_FORMAT(F16);
SAME_FORMAT(BF16);
SAME_FORMAT(INT8);
SAME_FORMAT(INT4);
SAME_FORMAT(SCALED_FP8);
SAME_FORMAT(SCALED_FP4);
SAME_FORMAT(SCALED_INT8);
SAME_FORMAT(SCALED_INT4);
_Static_assert(COLI_CODE_STEP % COLI_LAYOUT_STEP == 0, "a step has one scale");
_Static_assert(2 * COLI_NARROW_TOKENS * COLI_PRODUCT_THREADS * 4 * sizeof(float) <= 16384,
               "no device need have more shared memory than this, for narrow.comp's sums");
_Static_assert(sizeof(ColiProductPush) <= COLI_GPU_PUSH_BYTES, "no device need take more");

// A token and its longest draft. Batches up to this size get the narrow shader, and so the same bits for each row.
enum { NARROW_BATCH = 17 };
// With fewer tokens for each expert, most of a wide job's arithmetic would be spent on padding.
enum { FEWEST_WIDE_TOKENS = 8 };

static bool rows_are_aligned(const ColiMatrix *matrix, int64_t alignment) {
  return matrix->address % (uint64_t)alignment == 0 && coli_rows_bytes(matrix, 1) % alignment == 0;
}

uint32_t coli_matrix_layout(const ColiMatrix *matrix) {
  uint32_t layout = matrix->format;
  if (coli_is_tiled(matrix->format)) return layout;
  bool is_scaled = coli_is_scaled(matrix->format);
  if (is_scaled && matrix->scale_bytes == 1) layout |= COLI_LAYOUT_POWERS;
  if (matrix->columns % COLI_LAYOUT_STEP != 0 || !rows_are_aligned(matrix, is_scaled ? 4 : 16))
    layout |= COLI_LAYOUT_RAGGED;
  return layout;
}

int64_t coli_job_tokens(int64_t tokens, int64_t top_k, int64_t experts) {
  if (tokens == 1) return 1;
  bool is_narrow = tokens <= NARROW_BATCH || tokens * top_k < FEWEST_WIDE_TOKENS * experts;
  return is_narrow ? COLI_NARROW_TOKENS : COLI_WIDE_TOKENS;
}

// With `up`, `matrix` is the gate.
static void record(ColiGpuStream *stream, ColiProductPush push, const ColiMatrix *matrix, const ColiMatrix *up,
                   int64_t job_tokens) {
  bool is_wide = job_tokens > COLI_NARROW_TOKENS;
  const ColiShader *shader = is_wide ? &coli_shader_wide : &coli_shader_narrow;
  ColiGpuProgram program = {shader->code, shader->bytes, {0}};
  program.constants[COLI_CONSTANT_TOKENS] = (uint32_t)job_tokens;
  program.constants[COLI_CONSTANT_GATED] = up != NULL;
  program.constants[COLI_CONSTANT_LAYOUT] = coli_matrix_layout(matrix);
  program.constants[COLI_CONSTANT_UP_LAYOUT] = coli_matrix_layout(up ? up : matrix);
  program.constants[COLI_CONSTANT_RAGGED_INPUTS] = matrix->columns % COLI_LAYOUT_STEP != 0 || push.inputs % 16 != 0;
  push.rows = (uint32_t)matrix->rows;
  push.columns = (uint32_t)matrix->columns;
  push.group = (uint32_t)matrix->group;
  push.up_group = up ? (uint32_t)up->group : 0;

  int64_t jobs = push.jobs ? push.count : coli_ceil_div(push.count, job_tokens);
  int64_t outputs = is_wide ? COLI_WIDE_OUTPUTS / (up ? 2 : 1) : COLI_NARROW_OUTPUTS;
  coli_stream_spread(stream, &program, &push, sizeof push, jobs * coli_ceil_div(matrix->rows, outputs));
}

void coli_record_linear(ColiGpuStream *stream, ColiAddress out, ColiAddress in, int64_t tokens,
                        const ColiMatrix *matrix, ColiAddress bias) {
  ColiProductPush push = {
      .inputs = in, .outputs = out, .matrix = matrix->address, .bias = bias, .count = (uint32_t)tokens, .bias_step = 1};
  record(stream, push, matrix, NULL, coli_job_tokens(tokens, 1, 1));
}

// `work` says which tokens go through which weights.
static void record_pair(ColiGpuStream *stream, const ColiGatedProduct *product, ColiProductPush work,
                        ColiDeviceBiases biases, int64_t job_tokens) {
  const ColiActivation *activation = &product->activation;
  ColiProductPush gated = work, down = work;
  gated.inputs = product->in;
  gated.outputs = product->inner;
  gated.matrix = product->gate->address;
  gated.up = product->up->address;
  gated.bias = biases.gate;
  gated.up_bias = biases.up;
  gated.bias_step = (uint32_t)product->bias_step;
  gated.gelu = activation->gelu;
  gated.limit = (float)activation->limit;
  gated.slope = activation->slope != 0 ? (float)activation->slope : 1;
  gated.up_offset = (float)activation->up_offset;
  gated.soft_gate = (float)activation->soft_gate;
  gated.soft_up = (float)activation->soft_up;
  record(stream, gated, product->gate, product->up, job_tokens);
  coli_stream_barrier(stream);

  down.inputs = product->inner;
  down.outputs = product->out;
  down.matrix = product->down->address;
  down.bias = biases.down;
  down.bias_step = 1;
  record(stream, down, product->down, NULL, job_tokens);
}

void coli_record_gated(ColiGpuStream *stream, const ColiGatedProduct *product, int64_t tokens,
                       const ColiDeviceBiases *biases) {
  record_pair(stream, product, (ColiProductPush){.count = (uint32_t)tokens}, biases ? *biases : (ColiDeviceBiases){0},
              coli_job_tokens(tokens, 1, 1));
}

void coli_record_experts(ColiGpuStream *stream, const ColiGatedProduct *product, const ColiJobList *list) {
  ColiProductPush work = {.experts = list->experts,
                          .jobs = list->jobs,
                          .picks = list->picks,
                          .count = (uint32_t)list->count,
                          .top_k = (uint32_t)list->top_k};
  record_pair(stream, product, work, (ColiDeviceBiases){0}, list->job_tokens);
}
