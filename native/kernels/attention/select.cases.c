#include "kernels/attention/select.h"

#include "cases/cases.h"

// One row with a long past is shared among the threads.
COLI_CASES(coli_select, 0, (rows, dim, heads, past, keep, tokens, block, among_candidates), {2, 3, 1, 0, 4, 1},
           {4, 16, 4, 63, 8, 1}, {7, 17, 5, 200, 9, 4}, {1, 32, 6, 2500, 20, 1}, {5, 20, 4, 150, 3, 1, 8},
           {2, 20, 4, 150, 5, 1, 8, true}, COLI_BENCH(1, 128, 32, 8192, 2048, 1)) {
  static const int32_t candidates[2][4] = {{3, 0, 7, 18}, {3, 2, 3, 18}};
  int64_t width = 1 + (s.keep + 1) * s.tokens;
  case_past(s.past);
  case_macs(s.rows * s.heads * s.dim * s.past / s.tokens);
  COLI_CALL(run, (ColiSelection){case_integer_outputs(s.rows * width), width},
            (ColiIndexing){.q = case_inputs(s.rows * s.heads * s.dim),
                           .weights = case_inputs(s.rows * s.heads),
                           .keys = case_state(COLI_STATE_CONTEXT, s.dim, s.tokens, 0),
                           .heads = s.heads,
                           .keep = s.keep,
                           .as_tokens = s.tokens > 1,
                           .block = s.block,
                           .candidates = s.among_candidates ? candidates[0] : NULL,
                           .candidates_width = 4});
}

COLI_CASES(coli_select_all, 0, (rows, past), {1}, {3, 15}, {9, 67}, COLI_BENCH(64, 2048)) {
  int64_t width = 1 + s.past + s.rows;
  case_past(s.past);
  COLI_CALL(run, (ColiSelection){case_integer_outputs(s.rows * width), width});
}
