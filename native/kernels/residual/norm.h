// Both normalise each of a row's `groups` groups of `width` values. `out` may be `in`.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  const float *gain, *bias; // [width], or NULL
  int64_t groups, width;
  double eps;
  double gain_offset;  // added to the gain
  bool gain_per_group; // gain and bias are [groups][width]
  bool centred;        // the mean is taken out first
} ColiNorm;

void coli_norm(ColiRun *run, float *out, const float *in, ColiNorm norm) COLI_KERNEL(coli_norm);
// The common case: by the root mean square, with a gain.
void coli_rms_norm(ColiRun *run, float *out, const float *in, const float *gain, int64_t groups, int64_t width,
                   double eps) COLI_KERNEL(coli_rms_norm);
