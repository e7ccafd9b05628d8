#include "runtime/vulkan/dense.h"

#include "runtime/vulkan/products.h"

static int64_t float_room(int64_t count) { return coli_exchange_room(count, sizeof(float)); }

static bool finish(ColiExchange *exchange) {
  coli_stream_submit(exchange->stream);
  return coli_stream_wait(exchange->stream);
}

static void linear(ColiMultiplier *multiplier, ColiRun *run, const float *in, int64_t count,
                   const ColiProjection *projections) {
  ColiExchange *exchange = &((ColiDense *)multiplier)->exchange;
  int64_t values = run->rows * projections->matrix->columns, starts[count];
  ColiExchangeBytes bytes = {.inputs = float_room(values)};
  for (int64_t i = 0; i < count; i++) {
    starts[i] = bytes.results;
    bytes.results += float_room(run->rows * projections[i].matrix->rows);
    if (projections[i].bias) bytes.inputs += float_room(projections[i].matrix->rows);
  }
  if (run->rows == 0 || !coli_exchange_begin(exchange, bytes, run->error)) return;
  ColiAddress inputs = coli_exchange_put(exchange, in, values, sizeof *in);
  for (int64_t i = 0; i < count; i++) {
    const ColiMatrix *matrix = projections[i].matrix;
    ColiAddress bias =
        projections[i].bias ? coli_exchange_put(exchange, projections[i].bias, matrix->rows, sizeof(float)) : 0;
    coli_record_linear(exchange->stream, exchange->out + (uint64_t)starts[i], inputs, run->rows, matrix, bias);
  }
  if (!finish(exchange)) return;
  for (int64_t i = 0; i < count; i++) {
    memcpy(projections[i].out, (const char *)exchange->results + starts[i],
           (size_t)(run->rows * projections[i].matrix->rows) * sizeof(float));
  }
}

static void gated(ColiMultiplier *multiplier, ColiRun *run, float *out, const float *in, const ColiGatedGroup *group,
                  ColiActivation activation) {
  ColiExchange *exchange = &((ColiDense *)multiplier)->exchange;
  int64_t rows = group->tokens, values = rows * group->gate->columns;
  int64_t inner = group->gate->rows, width = group->down->rows;
  ColiExchangeBytes bytes = {float_room(values) + coli_exchange_bias_room(group->biases, inner, width),
                             float_room(rows * inner), float_room(rows * width)};
  if (rows == 0 || !coli_exchange_begin(exchange, bytes, run->error)) return;
  ColiGatedProduct product = {.out = exchange->out,
                              .in = coli_exchange_put(exchange, in, values, sizeof *in),
                              .inner = exchange->inner,
                              .gate = group->gate,
                              .up = group->up,
                              .down = group->down,
                              .activation = activation,
                              .bias_step = 1};
  ColiDeviceBiases biases = coli_exchange_put_biases(exchange, group->biases, inner, width);
  coli_record_gated(exchange->stream, &product, rows, &biases);
  if (finish(exchange)) memcpy(out, exchange->results, (size_t)(rows * width) * sizeof *out);
}

bool coli_dense_open(ColiDense *dense, ColiGpu *gpu, ColiError *error) {
  dense->multiplier = (ColiMultiplier){.linear = linear, .gated = gated};
  return coli_exchange_open(&dense->exchange, gpu, error);
}
