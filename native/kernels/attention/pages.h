// The cache of grouped attention: pages of 16 positions. In a page each head has its keys, transposed so that a
// vector lane is a position, and then its values, in which a lane is a channel:
//
//   page = [kv_heads] { keys [head_dim][16], values [16][head_dim] }
#pragma once

#include "runtime/model/run.h"

typedef struct {
  int64_t heads, kv_heads, head_dim;
  double scale;
} ColiHeads;

static inline char *coli_head_page(const ColiSpan *span, const ColiState *cache, int64_t head_dim, int64_t kv_head,
                                   int64_t position) {
  int64_t head_bytes = 2 * COLI_PAGE_TOKENS * head_dim * coli_float_bytes(cache->format);
  return (char *)coli_state_entry(span, cache, position / COLI_PAGE_TOKENS) + kv_head * head_bytes;
}

// Stores rows `first` to `end` of `k` and `v`, which are [rows][kv_heads][head_dim].
void coli_append_pages(const ColiRun *run, const ColiState *cache, const float *k, const float *v, ColiHeads shape,
                       int64_t first, int64_t end) COLI_KERNEL(coli_append_pages);
