// Causal attention in which groups of query heads share a key and value head.
//
// The cache is pages of 16 positions. In a page each head has its keys, transposed so that a vector lane is a
// position, and then its values, in which a lane is a channel:
//
//   page = [kv_heads] { keys [head_dim][16], values [16][head_dim] }
#pragma once

#include "runtime/model/run.h"

typedef struct {
  int64_t heads, kv_heads, head_dim;
  double scale;
} ColiHeads;

// Appends `k` and `v`, [rows][kv_heads][head_dim], to the cache and attends `q` over it: [rows][heads][head_dim].
void coli_grouped_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                            const ColiState *cache, ColiHeads heads) COLI_KERNEL(coli_grouped_attention);
