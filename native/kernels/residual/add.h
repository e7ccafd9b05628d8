// All take [rows][width].
#pragma once

#include "runtime/model/run.h"

// x += branch x scale
void coli_add(ColiRun *run, float *x, const float *branch, int64_t width, double scale) COLI_KERNEL(coli_add);
// x *= scale
void coli_scale(ColiRun *run, float *x, int64_t width, double scale) COLI_KERNEL(coli_scale);
// x *= by
void coli_multiply(ColiRun *run, float *x, const float *by, int64_t width) COLI_KERNEL(coli_multiply);
