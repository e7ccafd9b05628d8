// The last rows of an activation, for kernels that look a few tokens back. They are kept in float32, so a row is the
// same whether it comes from this batch or from the ring.
#pragma once

#include "runtime/model/run.h"

// The span's row at `position`, which is within the history's window of the batch. NULL before the sequence's start.
static inline const float *coli_row_at(const ColiSpan *span, const ColiState *history, const float *batch,
                                       int64_t position) {
  if (position >= span->position) return batch + (span->row + position - span->position) * history->entry_values;
  return position < 0 ? NULL : coli_state_entry(span, history, position);
}

// Stores the batch's rows in the ring, once nothing needs the ones that they replace.
void coli_remember(const ColiRun *run, const ColiState *history, const float *batch) COLI_KERNEL(coli_remember);
