// A product with a row-major matrix's transpose: each token gets a weighted sum of its rows. On one thread.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  float *out; // [tokens] rows, `out_stride` apart
  int64_t out_stride;
  const float *weights; // [tokens] rows of a weight for each row of the matrix
  int64_t weights_stride;
  int64_t tokens, columns; // the matrix's first columns
} ColiBlend;

// out[token] += weights[token] x matrix
void coli_blend(ColiBlend blend, const ColiMatrix *matrix) COLI_KERNEL(coli_blend);
