// Caches of plain vectors: one entry for each token, or for each group of tokens.
#pragma once

#include "runtime/model/run.h"

// Entries that a position sees: those whose groups are complete.
static inline int64_t coli_entries_visible(const ColiState *cache, int64_t position) {
  return (position + 1) / cache->entry_tokens;
}

// Stores each row of `x` that completes a group as that group's entry.
void coli_store_entries(ColiRun *run, const ColiState *cache, const float *x) COLI_KERNEL(coli_store_entries);

typedef struct {
  const float *values, *gates; // [rows][width], twice as wide if `overlapped`. Without gates, a group's mean is taken.
  const ColiState *past_values, *past_gates; // their histories, of `tokens` rows, or twice that if `overlapped`
  const float *gate_bias;                    // [tokens] rows like those of `gates`, or NULL
  int64_t tokens;                            // in a group
  bool overlapped; // a group pools the first halves of the rows before it with the second halves of its own
} ColiPooling;

// A row that completes a group gets the group's values, weighted channel by channel by a softmax of its gates.
// Other rows get zeros. `out` is [rows][width].
void coli_pool(ColiRun *run, float *out, ColiPooling pooling) COLI_KERNEL(coli_pool);
