// A residual of several streams a token, [rows][streams][width], that is read through a gate for every channel.
#pragma once

#include "runtime/model/run.h"

// narrow = silu(narrow / streams), for the [rows][rank] values that the gates are projected from.
void coli_gated_streams_narrow(ColiRun *run, float *narrow, int64_t streams, int64_t rank)
    COLI_KERNEL(coli_gated_streams_narrow);
// out = the mean over the streams of x * sigmoid(gates). `gates` is as wide as `x`.
void coli_gated_streams_read(ColiRun *run, float *out, const float *x, const float *gates, int64_t streams,
                             int64_t width) COLI_KERNEL(coli_gated_streams_read);
// Each stream gains branch * 2 sigmoid(its gate / streams). `gates` is [rows][streams].
void coli_gated_streams_write(ColiRun *run, float *x, const float *branch, const float *gates, int64_t streams,
                              int64_t width) COLI_KERNEL(coli_gated_streams_write);
