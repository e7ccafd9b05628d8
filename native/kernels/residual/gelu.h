#pragma once

#include "runtime/model/run.h"

// x *= the normal distribution's share under x, or its approximation by tanh. `x` is [rows][width].
void coli_gelu(ColiRun *run, float *x, int64_t width, bool tanh_form) COLI_KERNEL(coli_gelu);
