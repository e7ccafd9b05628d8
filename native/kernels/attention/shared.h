// Attention in which all heads share one vector an entry: it is the key, and its start is the value.
#pragma once

#include "runtime/model/run.h"

// One softmax covers a window of recent rows, the cache's entries and a sink; any of them may be absent.
typedef struct {
  const ColiState *cache;
  const int32_t *selection; // of the cache's entries, as coli_select lists them; NULL for all that are visible
  int64_t selection_width;
  const float *recent;      // [rows][key_width]
  const ColiState *history; // of `recent`
  int64_t window;           // tokens, the current one included
  const float *sinks;       // [heads]: a score with no value
  int64_t heads, key_width, value_width;
  double scale;
} ColiSharedKeys;

// `q` is [rows][heads][key_width], and `out` [rows][heads][value_width].
void coli_shared_attention(ColiRun *run, float *out, const float *q, ColiSharedKeys keys)
    COLI_KERNEL(coli_shared_attention);
