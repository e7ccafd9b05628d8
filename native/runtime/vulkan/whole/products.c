// Twins of the dense products.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/matmul/linear.h"
#include "runtime/vulkan/products.h"

void coli_linear(ColiRun *run, const float *in, int64_t count, const ColiProjection *projections) {
  ColiWhole *whole = coli_whole_of(run);
  for (const ColiProjection *each = projections; run->rows > 0 && each < projections + count; each++) {
    coli_expect_work(whole, run->rows * each->matrix->rows * each->matrix->columns);
    ColiAddress to = coli_writes(whole, each->out), from = coli_reads(whole, in), bias = coli_reads(whole, each->bias);
    coli_settle_uses(whole);
    coli_record_linear(whole->stream, to, from, run->rows, each->matrix, bias);
  }
}

void coli_biased_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate,
                       const ColiMatrix *up, const ColiMatrix *down, ColiActivation activation, ColiBiases biases) {
  ColiWhole *whole = coli_whole_of(run);
  if (run->rows == 0) return;
  coli_expect_work(whole, run->rows * 3 * gate->rows * gate->columns);
  ColiGatedProduct product = {coli_writes(whole, out),
                              coli_reads(whole, in),
                              coli_writes(whole, inner),
                              gate,
                              up,
                              down,
                              activation,
                              biases.step};
  ColiDeviceBiases added = {coli_reads(whole, biases.gate),
                            coli_reads(whole, biases.up ? biases.up + biases.up_first : NULL),
                            coli_reads(whole, biases.down)};
  coli_settle_uses(whole);
  coli_record_gated(whole->stream, &product, run->rows, &added);
}

void coli_gated(ColiRun *run, float *out, const float *in, void *inner, const ColiMatrix *gate, const ColiMatrix *up,
                const ColiMatrix *down, ColiActivation activation) {
  coli_biased_gated(run, out, in, inner, gate, up, down, activation, (ColiBiases){0});
}
