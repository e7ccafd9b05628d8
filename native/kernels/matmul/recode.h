#pragma once

#include "runtime/model/run.h"

// `count` weights of a row, from `column` on, as float32.
void coli_decode_row(float *out, const ColiMatrix *matrix, int64_t row, int64_t column, int64_t count)
    COLI_KERNEL(coli_decode_row);
// Rewrites a matrix as F32, int8 or int4, for the loader. Every instruction set writes the same bytes.
void coli_recode(const ColiMatrix *to, const ColiMatrix *from) COLI_KERNEL(coli_recode);
