#pragma once

#include "runtime/base/error.h"
#include "runtime/storage/matrix.h"

// Both are the largest relative distance between two products of one fixed matrix, over several numbers of tokens.
typedef struct {
  double kernel;   // the integer kernel against float32 arithmetic on the same quantised weights
  double rounding; // the quantised weights against the ones they were made from
} ColiKernelErrors;

// `format` is a tiled one.
ColiKernelErrors coli_check_integer_kernels(int isa, ColiFormat format, ColiError *error);
