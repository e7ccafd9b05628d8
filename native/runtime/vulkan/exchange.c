#include "runtime/vulkan/exchange.h"

bool coli_exchange_open(ColiExchange *exchange, ColiGpu *gpu, ColiError *error) {
  *exchange = (ColiExchange){.gpu = gpu, .stream = coli_stream_open(gpu, error)};
  return exchange->stream;
}

void coli_exchange_close(ColiExchange *exchange) {
  coli_stream_close(exchange->stream);
  coli_gpu_free(exchange->gpu, &exchange->mapped);
  coli_gpu_free(exchange->gpu, &exchange->local);
}

// The spare quarter keeps trips that differ a little from allocating again.
static bool grow(ColiGpu *gpu, ColiGpuBuffer *buffer, ColiGpuMemory memory, int64_t bytes, ColiError *error) {
  if (bytes <= buffer->bytes) return true;
  coli_gpu_free(gpu, buffer);
  return coli_gpu_allocate(gpu, buffer, memory, bytes + bytes / 4, "a chunk's activations", error);
}

bool coli_exchange_begin(ColiExchange *exchange, ColiExchangeBytes bytes, ColiError *error) {
  if (!coli_ok(error) ||
      !grow(exchange->gpu, &exchange->mapped, COLI_GPU_MAPPED, bytes.inputs + bytes.results, error) ||
      !grow(exchange->gpu, &exchange->local, COLI_GPU_LOCAL, bytes.inputs + bytes.inner, error)) {
    return false;
  }
  exchange->used = 0;
  exchange->inner = exchange->local.address + (uint64_t)bytes.inputs;
  exchange->out = exchange->mapped.address + (uint64_t)bytes.inputs;
  exchange->results = (const float *)(exchange->mapped.mapped + bytes.inputs);
  coli_stream_begin(exchange->stream, error);
  coli_stream_copy(exchange->stream, &exchange->local, 0, &exchange->mapped, 0, bytes.inputs);
  coli_stream_barrier(exchange->stream);
  return coli_ok(error);
}

void *coli_exchange_take(ColiExchange *exchange, int64_t count, size_t size, ColiAddress *address) {
  int64_t offset = exchange->used;
  exchange->used += coli_exchange_room(count, size);
  *address = exchange->local.address + (uint64_t)offset;
  return exchange->mapped.mapped + offset;
}

ColiAddress coli_exchange_put(ColiExchange *exchange, const void *values, int64_t count, size_t size) {
  ColiAddress address;
  memcpy(coli_exchange_take(exchange, count, size, &address), values, (size_t)count * size);
  return address;
}

int64_t coli_exchange_bias_room(ColiBiases biases, int64_t inner, int64_t width) {
  return biases.gate ? 2 * coli_exchange_room(inner, sizeof(float)) + coli_exchange_room(width, sizeof(float)) : 0;
}

static ColiAddress put_spaced(ColiExchange *exchange, const float *values, int64_t count, int64_t step) {
  ColiAddress address;
  float *to = coli_exchange_take(exchange, count, sizeof *to, &address);
  for (int64_t i = 0; i < count; i++) to[i] = values[i * step];
  return address;
}

ColiDeviceBiases coli_exchange_put_biases(ColiExchange *exchange, ColiBiases biases, int64_t inner, int64_t width) {
  ColiDeviceBiases placed = {0};
  if (!biases.gate) return placed;
  placed.gate = put_spaced(exchange, biases.gate, inner, biases.step);
  placed.up = put_spaced(exchange, biases.up + biases.up_first, inner, biases.step);
  placed.down = put_spaced(exchange, biases.down, width, 1);
  return placed;
}
