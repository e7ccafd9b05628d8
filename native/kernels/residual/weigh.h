// Scales that are learned or computed, rather than configured. Rows are [rows][width].
#pragma once

#include "runtime/model/run.h"

// x *= *gain
void coli_apply_gain(ColiRun *run, float *x, int64_t width, const float *gain) COLI_KERNEL(coli_apply_gain);

// One column of [rows][width].
typedef struct {
  const float *rows;
  int64_t width, column;
} ColiColumn;

// x += branch x the row's weight
void coli_add_weighted(ColiRun *run, float *x, const float *branch, int64_t width, ColiColumn weights)
    COLI_KERNEL(coli_add_weighted);
