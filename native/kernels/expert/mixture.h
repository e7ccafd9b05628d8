#pragma once

#include "kernels/expert/gated.h"
#include "kernels/expert/routing.h"

// A pick is one route of one row.
typedef struct {
  int32_t *order; // 2 a pick
  void *inner;    // coli_inner_row_bytes a pick
  float *results; // [picks][width]
} ColiMixtureScratch;

// out[row] = the weighted sum of the row's experts applied to in[row]; both are [rows][width], and may be the same.
void coli_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes, int64_t top_k,
                  int64_t width, ColiActivation activation, ColiMixtureScratch scratch, ColiRouter router)
    COLI_KERNEL(coli_mixture);
// `biases` are the first expert's, in stacks of [experts][2 x inner] for gate with up, and [experts][width] for down.
void coli_biased_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes,
                         int64_t top_k, int64_t width, ColiActivation activation, ColiMixtureScratch scratch,
                         ColiRouter router, ColiBiases biases) COLI_KERNEL(coli_biased_mixture);
