// The gated feed-forward, down(silu(gate x) * up x): the form of dense layers and of experts.
#pragma once

#include "kernels/matmul/input.h"

// One set of weights and the tokens that go through it.
typedef struct {
  const ColiMatrix *gate, *up, *down;
  int64_t tokens;
  const int32_t *in_rows, *out_rows; // [tokens], or NULL for 0, 1, 2...
  char *inner;                       // [tokens] rows of coli_inner_row_bytes
} ColiGatedGroup;

// Room for the inner activations as floats or as int8 records.
static inline int64_t coli_inner_row_bytes(int64_t inner) {
  return coli_round_up(inner, COLI_PACKED_COLUMNS) * (int64_t)sizeof(float);
}

// Runs groups of one shape in two rounds of the threads: gate with up, then down.
void coli_gated_groups(ColiRun *run, float *out, ColiInput input, const ColiGatedGroup *groups, int64_t count)
    COLI_KERNEL(coli_gated_groups);
// Every row through one set of weights. `out` may be `in`.
void coli_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate, const ColiMatrix *up,
                const ColiMatrix *down) COLI_KERNEL(coli_gated);
