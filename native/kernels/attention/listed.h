// Grouped attention over the tokens that an indexer listed.
#pragma once

#include "kernels/attention/pages.h"

// A list is a count of at least 1, and then that many positions, ascending, none past the row's own.
typedef struct {
  const int32_t *rows; // [rows][lists][width]
  int64_t lists;       // each serves kv_heads / lists consecutive key heads
  int64_t width;
} ColiTokenLists;

// As coli_grouped_attention, but a page that holds no listed token is never read.
void coli_listed_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                           const ColiState *cache, ColiHeads heads, ColiTokenLists lists)
    COLI_KERNEL(coli_listed_attention);
