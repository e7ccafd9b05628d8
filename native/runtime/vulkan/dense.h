// Dense matrices on a device, in a pass that otherwise runs on the CPU: a round trip for each call.
#pragma once

#include "kernels/matmul/multiplier.h"
#include "runtime/vulkan/exchange.h"

typedef struct {
  ColiMultiplier multiplier;
  ColiExchange exchange;
} ColiDense;

// Closing its exchange closes it.
bool coli_dense_open(ColiDense *dense, ColiGpu *gpu, ColiError *error);
