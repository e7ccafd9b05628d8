// Records matrix products: chooses the shader, its constants and its grid. Inputs and outputs are rows of floats with
// no padding. The caller puts the barriers before and after.
#pragma once

#include "kernels/expert/gated.h"
#include "runtime/vulkan/gpu.h"
#include "shaders/product.h"

// The constant that weights.glsl wants for this matrix. A tiled one must begin at a multiple of 16.
uint32_t coli_matrix_layout(const ColiMatrix *matrix);

// out[t] = matrix x in[t] + bias. `bias` may be 0.
void coli_record_linear(ColiGpuStream *stream, ColiAddress out, ColiAddress in, int64_t tokens,
                        const ColiMatrix *matrix, ColiAddress bias);

// down(activation(gate x, up x)): two dispatches, with a barrier between them.
typedef struct {
  ColiAddress out, in, inner; // `inner` has gate->rows floats for each token or sorted pick
  const ColiMatrix *gate, *up, *down;
  ColiActivation activation;
  int64_t bias_step; // ColiBiases.step
} ColiGatedProduct;

// Every token through the product's own matrices. `out` may be `in`, and `biases` NULL.
void coli_record_gated(ColiGpuStream *stream, const ColiGatedProduct *product, int64_t tokens,
                       const ColiDeviceBiases *biases);

// Work for experts, all of it in device memory. Pick p reads row p / top_k and writes row p.
typedef struct {
  ColiAddress experts; // ColiDeviceExpert[], by the jobs' numbers
  ColiAddress jobs;    // ColiJob[count]
  ColiAddress picks;   // int32_t[], sorted by expert
  int64_t count, top_k;
  int64_t job_tokens; // from coli_job_tokens; no job has more
} ColiJobList;

// How to cut the picks of `tokens` tokens, each routed to `top_k` of a layer's `experts`, into jobs.
int64_t coli_job_tokens(int64_t tokens, int64_t top_k, int64_t experts);

// The product's matrices give the shapes and formats, which all the list's experts share.
void coli_record_experts(ColiGpuStream *stream, const ColiGatedProduct *product, const ColiJobList *list);
