// How states travel between a model's pass and its draft head's: through run->hidden.
#pragma once

#include "runtime/model/run.h"

void coli_give_hidden(ColiRun *run, const float *x, int64_t width) COLI_KERNEL(coli_give_hidden);
void coli_take_hidden(ColiRun *run, float *out, int64_t width) COLI_KERNEL(coli_take_hidden);
