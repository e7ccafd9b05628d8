#include "kernels/attention/latent.h"

#include "kernels/matmul/blend.h"
#include "kernels/matmul/strip.h"

typedef struct {
  float *out;
  const float *in;
  ColiLatent latent;
  int64_t rows;
} Projecting;

static ColiMatrix head_rows(const ColiLatent *latent, int64_t head, int64_t first, int64_t count) {
  ColiMatrix part = *latent->up;
  part.data = (const char *)part.data + coli_rows_bytes(&part, head * (latent->key_dim + latent->value_dim) + first);
  part.rows = count;
  return part;
}

static void absorb_keys(const void *argument, int64_t task) {
  const Projecting *job = argument;
  const ColiLatent *latent = &job->latent;
  int64_t head = task % latent->heads, first = task / latent->heads * COLI_STRIP_TOKENS,
          count = coli_min(COLI_STRIP_TOKENS, job->rows - first);
  int64_t rank = latent->up->columns, in_width = latent->key_dim + latent->slice, out_width = rank + latent->slice;
  ColiBlend blend = {job->out + (first * latent->heads + head) * out_width,
                     latent->heads * out_width,
                     job->in + (first * latent->heads + head) * in_width,
                     latent->heads * in_width,
                     count,
                     rank};
  for (int64_t t = 0; t < count; t++) {
    float *out = memset(blend.out + t * blend.out_stride, 0, (size_t)rank * sizeof *out);
    memcpy(out + rank, blend.weights + t * blend.weights_stride + latent->key_dim, (size_t)latent->slice * sizeof *out);
  }
  ColiMatrix keys = head_rows(latent, head, 0, latent->key_dim);
  coli_blend(blend, &keys);
}

void coli_latent_queries(ColiRun *run, float *out, const float *q, ColiLatent latent) {
  coli_parallel(run->pool, latent.heads * coli_ceil_div(run->rows, COLI_STRIP_TOKENS), absorb_keys,
                &(Projecting){out, q, latent, run->rows});
}

static void expand_values(const void *argument, int64_t task) {
  const Projecting *job = argument;
  const ColiLatent *latent = &job->latent;
  int64_t head = task % latent->heads, first = task / latent->heads * COLI_STRIP_TOKENS, rank = latent->up->columns;
  ColiMatrix values = head_rows(latent, head, latent->key_dim, latent->value_dim);
  ColiInput input = coli_float_input(job->in + head * rank, latent->heads * rank);
  ColiTokens tokens;
  coli_gather_tokens(&tokens, input, NULL, first, job->rows);
  for (int64_t row = 0; row < values.rows; row += COLI_STRIP_ROWS) {
    _Alignas(64) ColiStripRow products[COLI_STRIP_TOKENS];
    coli_strip(products, &values, row, &tokens);
    for (int t = 0; t < tokens.count; t++) {
      memcpy(job->out + ((first + t) * latent->heads + head) * values.rows + row, products[t],
             (size_t)coli_min(COLI_STRIP_ROWS, values.rows - row) * sizeof(float));
    }
  }
}

void coli_latent_values(ColiRun *run, float *out, const float *attended, ColiLatent latent) {
  coli_parallel(run->pool, latent.heads * coli_ceil_div(run->rows, COLI_STRIP_TOKENS), expand_values,
                &(Projecting){out, attended, latent, run->rows});
}
