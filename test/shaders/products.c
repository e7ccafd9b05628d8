// Runs the matrix shaders on the best device, and the portable kernels beside them. An argument is one case: the
// numbers of a Case. For each, a line of JSON gives the largest error as a share of the largest output, whether a byte
// outside the outputs changed, and a hash of the first row of outputs.
#include "runtime/vulkan/products.h"

#include <inttypes.h>
#include <stdlib.h>

#include "kernels/matmul/recode.h"
#include "matrices.h"
#include "runtime/vulkan/adapters.h"
#include "runtime/vulkan/shader.h"
#include "shaders/whole/push.h"

extern const ColiShader coli_shader_whole_embed;

typedef enum {
  LINEAR,
  IDENTITY, // the inputs are the identity, so the outputs are the weights
  SPOILT,   // linear, with a NaN among the weights of row 1
  GATED,
  EXPERTS,
  LOOK_UP, // every row, the last first, as embeddings
} Kind;

typedef struct {
  int format, group, scale_bytes;
} Storage;

typedef struct {
  int kind, tokens, rows, columns; // a gated product's rows are its inner values
  Storage storage, up_storage;
  int shift;     // of row-major matrices from a multiple of 16, in bytes; and of the inputs, in floats
  int bias_step; // 0 for no biases
  int experts, top_k;
  float gain; // of the inputs
  ColiActivation activation;
} Case;

enum { MEMORY_BYTES = 24 << 20, GAP_BYTES = 32, MAX_EXPERTS = 16 };

static ColiError error;
static ColiGpuStream *stream;
// Both sides work in this. What no case has taken reads as NaN, so a stray load shows in the outputs.
static ColiGpuBuffer memory;
static int64_t taken;

static void require(bool condition, const char *problem) {
  if (condition && coli_ok(&error)) return;
  fprintf(stderr, "%s\n", coli_ok(&error) ? problem : error.message);
  exit(1);
}

static void *take(int64_t bytes, int64_t shift) {
  int64_t start = coli_round_up(taken, 16) + GAP_BYTES + shift, end = start + bytes + GAP_BYTES;
  require(end <= MEMORY_BYTES, "The case is too large.");
  memset(memory.mapped + taken, 0xff, (size_t)(end - taken));
  taken = end;
  return memory.mapped + start;
}

static ColiAddress address_of(const void *data) {
  return data ? memory.address + (ColiAddress)((const char *)data - memory.mapped) : 0;
}

static float *new_floats(int64_t count, float gain, int shift) {
  float *values = take(4 * count, 4 * shift);
  for (int64_t i = 0; i < count; i++) values[i] = gain * random_value();
  return values;
}

static ColiMatrix new_matrix(Storage storage, int64_t rows, int64_t columns, int shift) {
  ColiMatrix matrix = {.format = (ColiFormat)storage.format,
                       .rows = rows,
                       .columns = columns,
                       .group = storage.group,
                       .scale_bytes = storage.scale_bytes};
  matrix.data = take(coli_matrix_bytes(&matrix), coli_is_tiled(matrix.format) ? 0 : shift);
  matrix.address = address_of(matrix.data);
  fill_matrix(&matrix);
  return matrix;
}

// Submits what is recorded. The shaders may write only `inner` and `out`.
static void judge(float *out, const float *expected, int64_t rows, int64_t width, float *inner, int64_t inner_count) {
  char *before = coli_allocate(taken, 1, &error);
  require(before, "");
  memcpy(before, memory.mapped, (size_t)taken);
  coli_stream_submit(stream);
  require(coli_stream_wait(stream), "");
  memcpy(before + ((char *)out - memory.mapped), out, (size_t)(4 * rows * width));
  if (inner) memcpy(before + ((char *)inner - memory.mapped), inner, (size_t)(4 * inner_count));

  double worst = 0, largest = 0;
  int64_t nans = 0;
  for (int64_t i = 0; i < rows * width; i++) {
    nans += !!isnan(expected[i]);
    worst = fmax(worst, !isnan(out[i]) == !isnan(expected[i]) ? fabs((double)out[i] - expected[i]) : 1e30);
    largest = fmax(largest, fabs(expected[i]));
  }
  require(largest > 0, "The case has no outputs to compare.");
  printf("{\"error\":%g,\"nans\":%" PRId64 ",\"strayed\":%s,\"first\":\"%" PRIx64 "\"}\n", fmin(worst / largest, 1e30),
         nans, memcmp(before, memory.mapped, (size_t)taken) ? "true" : "false", coli_hash(0, out, 4 * width));
  free(before);
}

static void spoil(const ColiMatrix *matrix) {
  char *row = (char *)matrix->data + coli_rows_bytes(matrix, 1);
  if (matrix->format == COLI_SCALED_FP4) row += coli_scales_offset(matrix);
  memset(row, 0xff, coli_is_scaled(matrix->format) ? 1 : 4);
}

static void try_linear(const Case *c) {
  int64_t tokens = c->tokens, rows = c->rows, columns = c->columns;
  ColiMatrix matrix = new_matrix(c->storage, rows, columns, c->shift);
  if (c->kind == SPOILT) spoil(&matrix);
  float *bias = c->bias_step ? new_floats(rows, 1, 0) : NULL, *in = new_floats(tokens * columns, c->gain, c->shift);
  for (int64_t i = 0; c->kind == IDENTITY && i < tokens * columns; i++) in[i] = i / columns == i % columns;

  float *out = take(4 * tokens * rows, 4), *expected = take(4 * tokens * rows, 0), *weights = take(4 * columns, 0);
  for (int64_t row = 0; row < rows; row++) {
    coli_decode_row(weights, &matrix, row, 0, columns);
    for (int64_t token = 0; token < tokens; token++) {
      double sum = bias ? bias[row] : 0;
      for (int64_t i = 0; i < columns; i++) sum += (double)weights[i] * in[token * columns + i];
      expected[token * rows + row] = (float)sum;
    }
  }
  coli_record_linear(stream, address_of(out), address_of(in), tokens, &matrix, address_of(bias));
  judge(out, expected, tokens, rows, NULL, 0);
}

static void try_look_up(const Case *c) {
  ColiMatrix table = new_matrix(c->storage, c->rows, c->columns, c->shift);
  int64_t count = c->rows * c->columns;
  int32_t *tokens = take(4 * c->rows, 0);
  float *out = take(4 * count, 0), *expected = take(4 * count, 0);
  for (int i = 0; i < c->rows; i++) {
    tokens[i] = c->rows - 1 - i;
    coli_decode_row(expected + i * c->columns, &table, tokens[i], 0, c->columns);
  }
  ColiEmbedPush push = {address_of(out), table.address, address_of(tokens), c->rows, c->rows, c->columns, table.group};
  ColiGpuProgram program = {coli_shader_whole_embed.code, coli_shader_whole_embed.bytes, {coli_matrix_layout(&table)}};
  coli_stream_spread(stream, &program, &push, sizeof push, coli_ceil_div(count, COLI_WHOLE_THREADS));
  judge(out, expected, c->rows, c->columns, NULL, 0);
}

typedef struct {
  ColiMatrix gate, up, down;
  ColiBiases biases;
} Expert;

static Expert new_expert(const Case *c, ColiDeviceExpert *entry) {
  Expert expert = {0};
  expert.gate = new_matrix(c->storage, c->rows, c->columns, 0);
  expert.up = new_matrix(c->up_storage, c->rows, c->columns, 0);
  expert.down = new_matrix(c->storage, c->columns, c->rows, 0);
  *entry = (ColiDeviceExpert){expert.gate.address, expert.up.address, expert.down.address, {0}};
  if (!c->bias_step) return expert;
  const float *both = new_floats(2 * c->rows, 1, 0), *down = new_floats(c->columns, 1, 0);
  expert.biases = (ColiBiases){both, both, down, c->bias_step == 2 ? 1 : c->rows, c->bias_step};
  entry->biases = (ColiDeviceBiases){address_of(both), address_of(both + expert.biases.up_first), address_of(down)};
  return expert;
}

// An empty job, with nonsense in it, follows each expert's. Picks of no expert, -1, get none.
static ColiJobList list_jobs(const Case *c, const int32_t *routes, const ColiDeviceExpert *table) {
  int64_t picks = c->tokens * c->top_k, most = coli_job_tokens(c->tokens, c->top_k, c->experts), count = 0;
  int32_t *sorted = take(4 * picks, 0);
  ColiJob *jobs = take((picks + c->experts) * (int64_t)sizeof *jobs, 0);
  for (uint32_t expert = 0, at = 0; expert < (uint32_t)c->experts; expert++) {
    for (int32_t pick = 0, found = 0; pick < picks; pick++) {
      if (routes[pick] != (int32_t)expert) continue;
      if (found++ % most == 0) jobs[count++] = (ColiJob){expert, at, 0};
      jobs[count - 1].count++;
      sorted[at++] = pick;
    }
    jobs[count++] = (ColiJob){1u << 30, 1u << 30, 0};
  }
  return (ColiJobList){address_of(table), address_of(jobs), address_of(sorted), count, c->top_k, most};
}

static void try_gated(const Case *c) {
  require(c->experts <= MAX_EXPERTS, "The case has too many experts.");
  int64_t picks = c->tokens * c->top_k, width = c->columns;
  Expert experts[MAX_EXPERTS];
  ColiDeviceExpert *table = take(c->experts * (int64_t)sizeof *table, 0);
  for (int i = 0; i < c->experts; i++) experts[i] = new_expert(c, &table[i]);
  float *in = new_floats(c->tokens * width, c->gain, c->shift), *inner = take(4 * picks * c->rows, 0);
  float *out = c->kind == GATED ? in : new_floats(picks * width, 1, 0), *expected = take(4 * picks * width, 0);
  memcpy(expected, out, (size_t)(4 * picks * width));

  int32_t *routes = take(4 * picks, 0);
  void *scratch = take(coli_inner_row_bytes(c->rows), 0);
  for (int64_t pick = 0; pick < picks; pick++) {
    routes[pick] = c->kind == EXPERTS && pick % 7 == 2 ? -1 : (int32_t)(random_bits() % (uint32_t)c->experts);
    if (routes[pick] < 0) continue;
    Expert expert = experts[routes[pick]];
    expert.gate.address = expert.up.address = expert.down.address = 0; // or the kernel would turn to a GPU
    coli_biased_gated(&(ColiRun){.error = &error, .exact = true, .rows = 1}, expected + pick * width,
                      in + pick / c->top_k * width, scratch, &expert.gate, &expert.up, &expert.down, c->activation,
                      expert.biases);
  }
  ColiGatedProduct product = {address_of(out), address_of(in), address_of(inner), &experts->gate,
                              &experts->up,    &experts->down, c->activation,     c->bias_step};
  if (c->kind == GATED) {
    coli_record_gated(stream, &product, c->tokens, c->bias_step ? &table->biases : NULL);
  } else {
    ColiJobList list = list_jobs(c, routes, table);
    coli_record_experts(stream, &product, &list);
  }
  judge(out, expected, picks, width, inner, picks * c->rows);
}

static Case parse(const char *text) {
  Case c;
  ColiActivation *a = &c.activation;
  int gelu;
  int count =
      sscanf(text, "%d %d %d %d %d %d %d %d %d %d %d %d %d %d %f %lf %lf %lf %lf %lf %d", &c.kind, &c.tokens, &c.rows,
             &c.columns, &c.storage.format, &c.storage.group, &c.storage.scale_bytes, &c.up_storage.format,
             &c.up_storage.group, &c.up_storage.scale_bytes, &c.shift, &c.bias_step, &c.experts, &c.top_k, &c.gain,
             &a->limit, &a->slope, &a->up_offset, &a->soft_gate, &a->soft_up, &gelu);
  require(count == 21, "A case has 21 numbers.");
  a->gelu = gelu;
  return c;
}

int main(int count, char **arguments) {
  ColiAdapters adapters;
  require(coli_adapters_open(&adapters, &error), "");
  const ColiAdapter *adapter = coli_adapters_choose(&adapters, -1, &error);
  ColiGpu *gpu = adapter ? coli_gpu_open(&adapters, adapter, &error) : NULL;
  require(gpu && (stream = coli_stream_open(gpu, &error)) &&
              coli_gpu_allocate(gpu, &memory, COLI_GPU_MAPPED, MEMORY_BYTES, "the cases", &error),
          "");
  for (int i = 1; i < count; i++) {
    Case c = parse(arguments[i]);
    seed = 0;
    taken = 0;
    coli_stream_begin(stream, &error);
    (c.kind == LOOK_UP ? try_look_up : c.kind < GATED ? try_linear : try_gated)(&c);
  }
  coli_gpu_free(gpu, &memory);
  coli_stream_close(stream);
  coli_gpu_close(gpu);
  coli_adapters_close(&adapters);
  return 0;
}
