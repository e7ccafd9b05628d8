#pragma once

#include "runtime/model/run.h"

typedef struct {
  const float *weights;     // [width][taps]; the last tap is the current token's
  const ColiState *history; // of the input: (taps - 1) x dilation rows
  int64_t taps, dilation;
  bool silu;      // of the sum
  bool add_input; // after that
} ColiConvolution;

// Convolves each channel over its own past. `out` and `in` are [rows][width], and distinct.
void coli_convolve(ColiRun *run, float *out, const float *in, ColiConvolution convolution) COLI_KERNEL(coli_convolve);
