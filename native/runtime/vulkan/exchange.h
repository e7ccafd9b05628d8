// One round trip to a device. Inputs cross the bus in one copy, since shaders read them many times; results are
// written straight to RAM. Its buffers grow to the largest trip so far.
#pragma once

#include "kernels/expert/gated.h"
#include "runtime/vulkan/gpu.h"
#include "shaders/product.h"

typedef struct {
  ColiGpu *gpu;
  ColiGpuStream *stream;
  ColiGpuBuffer mapped, local; // inputs and results; inputs and inner values
  int64_t used;                // of the inputs
  // From `begin` on.
  ColiAddress inner, out;
  const float *results; // where `out` is in RAM
} ColiExchange;

typedef struct {
  int64_t inputs; // the sum of coli_exchange_room over what will be put
  int64_t inner, results;
} ColiExchangeBytes;

static inline int64_t coli_exchange_room(int64_t count, size_t size) {
  return coli_round_up(count * (int64_t)size, 64);
}

bool coli_exchange_open(ColiExchange *exchange, ColiGpu *gpu, ColiError *error);
// It may be zeroed.
void coli_exchange_close(ColiExchange *exchange);

// Begins the stream, with the copy of the inputs. They may be written until it is submitted.
bool coli_exchange_begin(ColiExchange *exchange, ColiExchangeBytes bytes, ColiError *error);
// Room for an input, which shaders find at `address`.
void *coli_exchange_take(ColiExchange *exchange, int64_t count, size_t size, ColiAddress *address);
ColiAddress coli_exchange_put(ColiExchange *exchange, const void *values, int64_t count, size_t size);

// The biases of one gated product go along with its inputs, with a step of 1. There may be none.
int64_t coli_exchange_bias_room(ColiBiases biases, int64_t inner, int64_t width);
ColiDeviceBiases coli_exchange_put_biases(ColiExchange *exchange, ColiBiases biases, int64_t inner, int64_t width);
