#pragma once

#include "runtime/model/run.h"

enum { COLI_WIDEST_BIDIRECTIONAL_HEAD = 512 };

// Every row of the batch attends every row, and nothing is kept. `out`, `q`, `k` and `v` are [rows][heads][head_dim];
// `out` may be `q`. `by_head` is scratch, twice that size.
void coli_bidirectional_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                                  float *by_head, int64_t heads, int64_t head_dim)
    COLI_KERNEL(coli_bidirectional_attention);
