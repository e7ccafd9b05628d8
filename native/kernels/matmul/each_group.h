// One matrix for every group of a row, such as each of its residual streams.
#pragma once

#include "runtime/model/run.h"

// `in` is [rows][groups][matrix->columns], and `out` [rows][groups][matrix->rows]. `packed` has room for `in` as int8.
void coli_each_group(ColiRun *run, float *out, const float *in, const ColiMatrix *matrix, int64_t groups, void *packed)
    COLI_KERNEL(coli_each_group);
