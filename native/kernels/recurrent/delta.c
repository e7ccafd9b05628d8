#include "kernels/recurrent/delta.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

// Columns of S don't interact, so a strip of them, small enough for the L1 cache, runs through all the tokens.
enum { STRIP_VECTORS = 4, STRIP = STRIP_VECTORS * LANES };

typedef struct {
  const ColiRun *run;
  float *out;
  ColiDelta delta;
} Recurrence;

static void scale_to_length(float *x, int64_t count, float length) {
  vf squares = {0};
  for (int64_t i = 0; i < count; i += LANES)
    squares = vfma(vload_first(x + i, count - i), vload_first(x + i, count - i), squares);
  float factor = length / sqrtf(vsum(squares) + 1e-6f);
  for (int64_t i = 0; i < count; i += LANES) vstore_first(x + i, vload_first(x + i, count - i) * factor, count - i);
}

static int64_t decays_a_head(const ColiDelta *delta) { return delta->by_channel ? delta->key_dim : 1; }

static void prepare_row(const Recurrence *job, int64_t row) {
  const ColiDelta *delta = &job->delta;
  for (int64_t head = row * delta->key_heads; head < (row + 1) * delta->key_heads; head++) {
    scale_to_length(delta->q + head * delta->key_dim, delta->key_dim, 1 / sqrtf((float)delta->key_dim));
    scale_to_length(delta->k + head * delta->key_dim, delta->key_dim, 1);
  }
  int64_t count = decays_a_head(delta);
  for (int64_t head = 0; head < delta->value_heads; head++) {
    float *beta = delta->beta + row * delta->value_heads + head,
          *decay = delta->decay + (row * delta->value_heads + head) * count;
    float rate = expf(delta->log_rate[head]);
    *beta = 1 / (1 + expf(-*beta));
    for (int64_t i = 0; i < count; i += LANES) {
      vf z = vload_first(decay + i, count - i) + vload_first(delta->decay_bias + head * count + i, count - i);
      vstore_first(decay + i,
                   vexp(delta->lower_bound < 0 ? vsigmoid(z * rate) * (float)delta->lower_bound : vsoftplus(z) * -rate),
                   count - i);
    }
  }
}
COLI_ROW_TASK(prepare_rows, prepare_row)

// `state` starts at the strip's first column, and `width` limits a last, partial vector.
COLI_INLINE void step(int vectors, const Recurrence *job, float *state, int64_t row, int64_t head, int64_t column,
                      int64_t width) {
  const ColiDelta *delta = &job->delta;
  int64_t at = row * delta->value_heads + head, key_at = at / (delta->value_heads / delta->key_heads) * delta->key_dim;
  int64_t key_dim = delta->key_dim, stride = delta->value_dim, decay_step = delta->by_channel;
  const float *q = delta->q + key_at, *k = delta->k + key_at, *decay = delta->decay + at * decays_a_head(delta);
  vf change[STRIP_VECTORS] = {0}, out[STRIP_VECTORS] = {0};
  for (int64_t i = 0; i < key_dim; i++) {
    vf key = vsplat(k[i] * decay[i * decay_step]);
    COLI_UNROLL
    for (int j = 0; j < vectors; j++)
      change[j] = vfma(vload_first(state + i * stride + j * LANES, width), key, change[j]);
  }
  COLI_UNROLL
  for (int j = 0; j < vectors; j++)
    change[j] = (vload_first(delta->v + at * stride + column + j * LANES, width) - change[j]) * delta->beta[at];
  for (int64_t i = 0; i < key_dim; i++) {
    vf key = vsplat(k[i]), query = vsplat(q[i]), keep = vsplat(decay[i * decay_step]);
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) {
      vf updated = vfma(key, change[j], vload_first(state + i * stride + j * LANES, width) * keep);
      vstore_first(state + i * stride + j * LANES, updated, width);
      out[j] = vfma(updated, query, out[j]);
    }
  }
  COLI_UNROLL
  for (int j = 0; j < vectors; j++) vstore_first(job->out + at * stride + column + j * LANES, out[j], width);
}

static void run_head(const void *argument, int64_t task) {
  const Recurrence *job = argument;
  const ColiDelta *delta = &job->delta;
  const ColiSpan *span = &job->run->spans[task / delta->value_heads];
  int64_t head = task % delta->value_heads, size = delta->key_dim * delta->value_dim, column = 0,
          end = span->row + span->rows;
  float *state = (float *)coli_state_entry(span, delta->state, 0) + head * size;
  if (span->position == 0) memset(state, 0, (size_t)size * sizeof *state);
  for (; column + STRIP <= delta->value_dim; column += STRIP) {
    for (int64_t row = span->row; row < end; row++) step(STRIP_VECTORS, job, state + column, row, head, column, LANES);
  }
  for (; column < delta->value_dim; column += LANES) {
    for (int64_t row = span->row; row < end; row++)
      step(1, job, state + column, row, head, column, delta->value_dim - column);
  }
}

void coli_delta_rule(ColiRun *run, float *out, ColiDelta delta) {
  Recurrence job = {run, out, delta};
  coli_for_rows(run, run->rows, 4 * delta.key_heads * delta.key_dim, prepare_rows, &job);
  coli_parallel(run->pool, run->span_count * delta.value_heads, run_head, &job);
}
