#pragma once

#include "runtime/model/run.h"

// A row is `groups` groups, of `from_width` values in the source and `to_width` in the target.
typedef struct {
  int64_t groups, count;
  int64_t from_width, from, to_width, to;
} ColiSlice;

// Copies `count` values of each group, to split or join heads.
void coli_slice(ColiRun *run, float *out, const float *in, ColiSlice slice) COLI_KERNEL(coli_slice);
