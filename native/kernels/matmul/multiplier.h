// What multiplies the dense matrices that have an address on a GPU. Each call returns with its results in RAM, or with
// the run's error set.
#pragma once

#include "kernels/expert/gated.h"
#include "kernels/matmul/linear.h"

struct ColiMultiplier {
  void (*linear)(ColiMultiplier *multiplier, ColiRun *run, const float *in, int64_t count,
                 const ColiProjection *projections);
  // Row t of `in` goes to row t of `out`.
  void (*gated)(ColiMultiplier *multiplier, ColiRun *run, float *out, const float *in, const ColiGatedGroup *group,
                ColiActivation activation);
};
