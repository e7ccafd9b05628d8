#pragma once

#include "runtime/model/run.h"

// Normalises each of a row's `groups` groups of `width` values, and applies `gain`, [width]. `out` may be `in`.
void coli_rms_norm(ColiRun *run, float *out, const float *in, const float *gain, int64_t groups, int64_t width,
                   double eps) COLI_KERNEL(coli_rms_norm);
