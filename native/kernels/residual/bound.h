// Both take [rows][width], and a positive limit.
#pragma once

#include "runtime/model/run.h"

// Holds x within -limit and limit.
void coli_clip(ColiRun *run, float *x, int64_t width, double limit) COLI_KERNEL(coli_clip);
// x = limit x tanh(x / limit)
void coli_squash(ColiRun *run, float *x, int64_t width, double limit) COLI_KERNEL(coli_squash);
