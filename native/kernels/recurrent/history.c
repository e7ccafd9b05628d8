#include "kernels/recurrent/history.h"

void coli_remember(const ColiRun *run, const ColiState *history, const float *batch) {
  for (const ColiSpan *span = run->spans; span < run->spans + run->span_count; span++) {
    for (int64_t i = coli_max(0, span->rows - history->entries); i < span->rows; i++) {
      memcpy(coli_state_entry(span, history, span->position + i), batch + (span->row + i) * history->entry_values,
             (size_t)coli_entry_bytes(history));
    }
  }
}
