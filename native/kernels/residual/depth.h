// Attention over depth: a token's input to a sublayer is a softmax mix of what blocks of earlier layers wrote for it.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  const float *blocks;       // [rows][capacity][width]: the sums of finished blocks
  const float *partial;      // [rows][width]: the sum so far of the current one
  const float *gain, *query; // [width]
  int64_t finished, capacity, width;
  double eps;
} ColiDepth;

// Over v in the first `finished` blocks and `partial`, out = the sum of softmax(query . (gain x v / rms(v))) x v.
void coli_attend_depth(ColiRun *run, float *out, ColiDepth depth) COLI_KERNEL(coli_attend_depth);
