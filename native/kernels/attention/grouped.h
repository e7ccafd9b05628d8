// Causal attention in which groups of query heads share a key and value head.
#pragma once

#include "kernels/attention/pages.h"

// What changes a score, mostly by its key's distance from the query. All zeros is plain attention.
typedef struct {
  int64_t window; // if positive, a query sees this many tokens, its own included, and the cache is a ring
  // A score gains coefficients . profiles[][distance], at distances under `extent`.
  const float *coefficients; // [rows][heads][rank], or NULL
  const float *profiles;     // [rank][extent]
  int64_t rank, extent;
  // If `log_floor` is positive, the scores of the n-th token grow by 1 + log_gain x log(n / log_floor) past it.
  double log_floor, log_gain;
  double cap;         // if positive, a score becomes cap x tanh(score / cap)
  const float *sinks; // [heads], or NULL: the score of a further key, whose value is zero
} ColiDistances;

// Appends `k` and `v`, [rows][kv_heads][head_dim], to the cache and attends `q` over it: [rows][heads][head_dim].
void coli_grouped_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                            const ColiState *cache, ColiHeads heads, ColiDistances distances)
    COLI_KERNEL(coli_grouped_attention);
