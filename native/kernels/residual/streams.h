// A residual of several streams a token: [rows][streams][width].
#pragma once

#include "runtime/model/run.h"

// Every stream starts as the row of `in`.
void coli_streams_expand(ColiRun *run, float *x, const float *in, int64_t streams, int64_t width)
    COLI_KERNEL(coli_streams_expand);

// A row's mixing weights are `streams` for reading, `streams` for writing, and a `streams` x `streams` matrix.
typedef struct {
  const float *base, *scale; // one for each weight; one for each of the three parts
  int64_t streams;
  int64_t iterations; // of Sinkhorn's normalisation; with 0, a row has only the weights for reading
  double eps;
} ColiMixing;

// Turns a projection of the normalised streams into mixing weights, in place.
void coli_streams_weigh(ColiRun *run, float *weights, ColiMixing mixing) COLI_KERNEL(coli_streams_weigh);
// out = the streams' sum under the first weights of each row of `weights`; their mean if that is NULL.
void coli_streams_read(ColiRun *run, float *out, const float *x, const float *weights, int64_t weights_width,
                       int64_t streams, int64_t width) COLI_KERNEL(coli_streams_read);
// Mixes the streams through the matrix, and adds `branch` to each under its weight for writing.
void coli_streams_write(ColiRun *run, float *x, const float *branch, const float *weights, int64_t streams,
                        int64_t width) COLI_KERNEL(coli_streams_write);
