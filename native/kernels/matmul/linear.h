#pragma once

#include "runtime/model/run.h"

typedef struct {
  float *out; // [rows][matrix->rows]
  const ColiMatrix *matrix;
  const float *bias; // or NULL
} ColiProjection;

// Projects `in`, [rows][columns], through several matrices, which share its rounding and one round of the threads.
void coli_linear(ColiRun *run, const float *in, int64_t count, const ColiProjection *projections)
    COLI_KERNEL(coli_linear);
