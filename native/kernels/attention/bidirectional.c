// A vector's lanes are queries. So no head size leaves lanes idle, and the running softmax never sums across them.
#include "kernels/attention/bidirectional.h"

#include <float.h>
#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

enum { VECTORS = REGISTERS / 8, QUERIES = VECTORS * LANES, TILE = 6, BLOCK_KEYS = 8 * TILE };

// One value for each query of a task.
typedef struct {
  vf part[VECTORS];
} Across;

typedef struct {
  float *out;
  const float *q, *k, *v;
  float *keys, *values; // [heads][rows][dim], which a task reads as two streams
  int64_t rows, heads, dim;
} Attending;

static void group_row(const Attending *job, int64_t row) {
  for (int64_t head = 0; head < job->heads; head++) {
    int64_t from = (row * job->heads + head) * job->dim, to = (head * job->rows + row) * job->dim;
    memcpy(job->keys + to, job->k + from, (size_t)job->dim * sizeof(float));
    memcpy(job->values + to, job->v + from, (size_t)job->dim * sizeof(float));
  }
}
COLI_ROW_TASK(group_rows, group_row)

// out[n] = out[n] x fade + the sum over i of factors[n x out_step + i x in_step] x in[i]. Without `fade`, just the sum.
COLI_INLINE void combine_tile(int count, Across *out, const Across *fade, const float *factors, int64_t out_step,
                              int64_t in_step, const Across *in, int64_t terms) {
  vf sums[TILE][VECTORS];
  COLI_UNROLL
  for (int n = 0; n < count; n++) {
    COLI_UNROLL
    for (int j = 0; j < VECTORS; j++) sums[n][j] = fade ? out[n].part[j] * fade->part[j] : (vf){0};
  }
  for (int64_t i = 0; i < terms; i++) {
    COLI_UNROLL
    for (int n = 0; n < count; n++) {
      vf factor = vsplat(factors[n * out_step + i * in_step]);
      COLI_UNROLL
      for (int j = 0; j < VECTORS; j++) sums[n][j] = vfma(factor, in[i].part[j], sums[n][j]);
    }
  }
  COLI_UNROLL
  for (int n = 0; n < count; n++) {
    COLI_UNROLL
    for (int j = 0; j < VECTORS; j++) out[n].part[j] = sums[n][j];
  }
}

COLI_INLINE void combine(Across *out, int64_t count, const Across *fade, const float *factors, int64_t out_step,
                         int64_t in_step, const Across *in, int64_t terms) {
  int64_t n = 0;
  for (; n + TILE <= count; n += TILE)
    combine_tile(TILE, out + n, fade, factors + n * out_step, out_step, in_step, in, terms);
  for (; n + 2 <= count; n += 2) combine_tile(2, out + n, fade, factors + n * out_step, out_step, in_step, in, terms);
  if (n < count) combine_tile(1, out + n, fade, factors + n * out_step, out_step, in_step, in, terms);
}

typedef struct {
  Across largest, total;
  Across fade; // the factor for what was summed before this block
} Softmax;

static void soften(Softmax *softmax, Across *scores, int64_t count) {
  for (int j = 0; j < VECTORS; j++) {
    vf largest = softmax->largest.part[j], total = {0};
    for (int64_t i = 0; i < count; i++) largest = vmax(largest, scores[i].part[j]);
    for (int64_t i = 0; i < count; i++) total += scores[i].part[j] = vexp(scores[i].part[j] - largest);
    softmax->fade.part[j] = vexp(softmax->largest.part[j] - largest);
    softmax->total.part[j] = softmax->total.part[j] * softmax->fade.part[j] + total;
    softmax->largest.part[j] = largest;
  }
}

// Consecutive tasks share a head, whose keys and values therefore stay in the cache.
static void attend(const void *argument, int64_t task) {
  const Attending *job = argument;
  int64_t dim = job->dim, tiles = coli_ceil_div(job->rows, QUERIES), head = task / tiles;
  int64_t first = task % tiles * QUERIES, count = coli_min(QUERIES, job->rows - first);
  const float *keys = job->keys + head * job->rows * dim, *values = job->values + head * job->rows * dim;

  Across q[COLI_WIDEST_BIDIRECTIONAL_HEAD], mixed[COLI_WIDEST_BIDIRECTIONAL_HEAD], weights[BLOCK_KEYS];
  memset(q, 0, (size_t)dim * sizeof *q);
  memset(mixed, 0, (size_t)dim * sizeof *mixed);
  float scale = 1 / sqrtf((float)dim);
  for (int64_t n = 0; n < count; n++) {
    const float *from = job->q + ((first + n) * job->heads + head) * dim;
    for (int64_t i = 0; i < dim; i++) q[i].part[n / LANES][n % LANES] = from[i] * scale;
  }

  Softmax softmax = {0};
  for (int j = 0; j < VECTORS; j++) softmax.largest.part[j] = vsplat(-FLT_MAX);
  for (int64_t key = 0; key < job->rows; key += BLOCK_KEYS) {
    int64_t block = coli_min(BLOCK_KEYS, job->rows - key);
    combine(weights, block, NULL, keys + key * dim, dim, 1, q, dim);
    soften(&softmax, weights, block);
    combine(mixed, dim, &softmax.fade, values + key * dim, 1, dim, weights, block);
  }

  for (int64_t i = 0; i < dim; i++) {
    for (int j = 0; j < VECTORS; j++) mixed[i].part[j] /= softmax.total.part[j];
  }
  for (int64_t n = 0; n < count; n++) {
    float *to = job->out + ((first + n) * job->heads + head) * dim;
    for (int64_t i = 0; i < dim; i++) to[i] = mixed[i].part[n / LANES][n % LANES];
  }
}

void coli_bidirectional_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                                  float *by_head, int64_t heads, int64_t head_dim) {
  Attending job = {out, q, k, v, by_head, by_head + run->rows * heads * head_dim, run->rows, heads, head_dim};
  coli_for_rows(run, run->rows, 2 * heads * head_dim, group_rows, &job);
  coli_parallel(run->pool, heads * coli_ceil_div(run->rows, QUERIES), attend, &job);
}
