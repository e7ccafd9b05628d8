// Lets a looked-up value into each stream of a residual, as far as the stream agrees with its key.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  const float *queries, *keys;        // [rows][streams][width]
  const float *value;                 // [rows][width]
  const float *query_gain, *key_gain; // [streams][width]
  double gain_offset;                 // added to both gains
  int64_t streams, width;
  double eps;
  bool text_only; // a tower's rows get zeros
} ColiRecall;

// out[stream] = value x sigmoid(the signed root of d), where d is query . key / sqrt(width) after each is divided by
// its root mean square and given its gain. `out` may be `keys`.
void coli_recall(ColiRun *run, float *out, ColiRecall recall) COLI_KERNEL(coli_recall);
