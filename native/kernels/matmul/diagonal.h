// A block-diagonal projection: each group of a row's inputs goes through its own rows of one matrix.
#pragma once

#include "runtime/model/run.h"

// `in` is [rows][groups][matrix->columns], and `out` [rows][matrix->rows]. `packed` has room for `in` as int8.
void coli_diagonal(ColiRun *run, float *out, const float *in, const ColiMatrix *matrix, int64_t groups, void *packed)
    COLI_KERNEL(coli_diagonal);
