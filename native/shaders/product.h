// What the matrix shaders are told. runtime/vulkan/products.c fills it in.
#pragma once

#include "shaders/shared.h"

#define COLI_PRODUCT_THREADS 128
// The outputs that a workgroup writes for each token: in narrow.comp; in wide.comp, where a gated product has half.
#define COLI_NARROW_OUTPUTS 16
#define COLI_WIDE_OUTPUTS 128
// The most tokens in a job.
#define COLI_NARROW_TOKENS 4
#define COLI_WIDE_TOKENS 32

// clang-format off

// Floats, or 0. `up` is that of inner value 0.
COLI_SHARED(ColiDeviceBiases) {
  ColiAddress gate, up, down;
};

// Each matrix begins at a multiple of 16.
COLI_SHARED(ColiDeviceExpert) {
  ColiAddress gate, up, down;
  ColiDeviceBiases biases;
};

// Sorted picks `first` to `first + count`, all of one expert. A count of 0 is no work.
COLI_SHARED(ColiJob) {
  uint32_t expert, first, count;
};

COLI_SHARED(ColiProductPush) {
  ColiAddress inputs, outputs;
  ColiAddress matrix, up, bias, up_bias; // with a list of jobs, these come from its experts
  ColiAddress experts, jobs, picks;      // without one, token t goes from row t to row t
  uint32_t count;                        // of the jobs, or else of the tokens
  uint32_t rows, columns;
  uint32_t group, up_group, top_k, bias_step;
  uint32_t gelu;
  float limit, slope, up_offset, soft_gate, soft_up;
};

// clang-format on

// Specialisation constants, by constant_id.
#define COLI_CONSTANT_TOKENS 0
#define COLI_CONSTANT_GATED 1
#define COLI_CONSTANT_LAYOUT 2
#define COLI_CONSTANT_UP_LAYOUT 3
#define COLI_CONSTANT_RAGGED_INPUTS 4
