#include "kernels/attention/bidirectional.h"

#include "cases/cases.h"

// For one head of one row. Its keys and values lie `step` apart.
static void attend_plainly(double *out, const float *q, const float *k, const float *v, int64_t rows, int64_t step,
                           int64_t dim) {
  double total = 0;
  for (int64_t i = 0; i < dim; i++) out[i] = 0;
  for (int64_t key = 0; key < rows; key++) {
    double score = 0;
    for (int64_t i = 0; i < dim; i++) score += (double)q[i] * k[key * step + i];
    double weight = exp(score / sqrt(dim));
    total += weight;
    for (int64_t i = 0; i < dim; i++) out[i] += weight * v[key * step + i];
  }
  for (int64_t i = 0; i < dim; i++) out[i] /= total;
}

// Rows end inside a tile of queries and a block of keys, and at both.
COLI_CASES(coli_bidirectional_attention, 1e-5, (rows, dim, heads), {1, 1, 1}, {3, 17, 2}, {48, 64, 1}, {64, 8, 3},
           {53, 80, 2}, {101, 72, 2}, {5, COLI_WIDEST_BIDIRECTIONAL_HEAD, 1}, COLI_BENCH(1024, 64, 4),
           COLI_BENCH(4096, 72, 1)) {
  int64_t width = s.heads * s.dim, count = s.rows * width;
  const float *q = case_inputs(count), *k = case_inputs(count), *v = case_inputs(count);
  float *out = case_outputs(count);
  case_macs(2 * count * s.rows);
  COLI_CALL(run, out, q, k, v, case_scratch(2 * count * (int64_t)sizeof(float)), s.heads, s.dim);
  if (s.timed) return;
  double *expected = case_reference(out);
  for (int64_t at = 0; at < count; at += s.dim)
    attend_plainly(expected + at, q + at, k + at % width, v + at % width, s.rows, width, s.dim);
}
