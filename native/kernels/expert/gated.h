// The gated feed-forward, down(activation(gate x, up x)): the form of dense layers and of experts.
#pragma once

#include "kernels/matmul/input.h"

// gate x sigmoid(slope x gate) x (up + up_offset). All zeros is SwiGLU.
typedef struct {
  double limit; // if positive, gate is held under it and up within it
  double slope; // 0 stands for 1
  double up_offset;
  double soft_gate, soft_up; // if positive, that factor becomes soft x tanh(value / soft)
  bool gelu;                 // the slope grows with gate squared, as in GELU's tanh form
} ColiActivation;

// All three, or all NULL. Inner value i has gate[i x step] and up[up_first + i x step], so the two can share a tensor.
typedef struct {
  const float *gate, *up, *down;
  int64_t up_first, step;
} ColiBiases;

// One set of weights and the tokens that go through it.
typedef struct {
  const ColiMatrix *gate, *up, *down;
  int64_t tokens;
  const int32_t *in_rows, *out_rows; // [tokens], or NULL for 0, 1, 2...
  char *inner;                       // [tokens] rows of coli_inner_row_bytes
  ColiBiases biases;
} ColiGatedGroup;

// Room for the inner activations as floats or as int8 records.
static inline int64_t coli_inner_row_bytes(int64_t inner) {
  return coli_round_up(inner, COLI_PACKED_COLUMNS) * (int64_t)sizeof(float);
}

// Runs groups of one shape in two rounds of the threads: gate with up, then down.
void coli_gated_groups(ColiRun *run, float *out, ColiInput input, const ColiGatedGroup *groups, int64_t count,
                       ColiActivation activation) COLI_KERNEL(coli_gated_groups);
// Every row through one set of weights. `out` may be `in`.
void coli_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate, const ColiMatrix *up,
                const ColiMatrix *down, ColiActivation activation) COLI_KERNEL(coli_gated);
void coli_biased_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate,
                       const ColiMatrix *up, const ColiMatrix *down, ColiActivation activation, ColiBiases biases)
    COLI_KERNEL(coli_biased_gated);
