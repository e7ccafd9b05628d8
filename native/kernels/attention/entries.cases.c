#include "kernels/attention/entries.h"

#include "cases/cases.h"

COLI_CASES(coli_store_entries, 0, (rows, width, tokens, past, exact), COLI_WIDTHS(1, 5), {9, 35, 4, 3, true},
           COLI_BENCH(64, 512, 1)) {
  run->exact = s.exact;
  case_past(s.past);
  COLI_CALL(run, case_state(COLI_STATE_CONTEXT, s.width, s.tokens, 0), case_inputs(s.rows * s.width));
}

COLI_CASES(coli_pool, 2e-6, (rows, width, tokens, past, gated, overlapped), COLI_WIDTHS(4, 7, true), {9, 19, 3, 2},
           {13, 35, 4, 30, true, true}, COLI_BENCH(64, 512, 4, 100, true, true)) {
  int64_t width = s.width << s.overlapped, window = s.tokens << s.overlapped;
  case_past(s.past);
  ColiPooling pooling = {.values = case_inputs(s.rows * width),
                         .past_values = case_state(COLI_STATE_HISTORY, width, 1, window),
                         .tokens = s.tokens,
                         .overlapped = s.overlapped};
  if (s.gated) {
    pooling.gates = case_inputs(s.rows * width);
    pooling.past_gates = case_state(COLI_STATE_HISTORY, width, 1, window);
    pooling.gate_bias = case_inputs(s.tokens * width);
  }
  COLI_CALL(run, case_outputs(s.rows * s.width), pooling);
}
