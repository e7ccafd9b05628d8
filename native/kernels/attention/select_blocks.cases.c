#include "kernels/attention/select_blocks.h"

#include "cases/cases.h"

// One row with a long past is shared among the threads.
COLI_CASES(coli_select_blocks, 0, (rows, dim, heads, past, tokens, keep), {2, 3, 1, 0, 4, 2}, {4, 16, 2, 63, 16, 3},
           {40, 17, 3, 200, 7, 4}, {1, 32, 4, 2500, 67, 5}, COLI_BENCH(1, 128, 4, 8192, 128, 16)) {
  case_past(s.past);
  case_macs(s.rows * s.heads * s.dim * s.past);
  COLI_CALL(run, case_integer_outputs(s.rows * s.heads * (1 + s.keep * s.tokens)),
            (ColiBlockIndexing){case_inputs(s.rows * s.heads * s.dim), case_state(COLI_STATE_CONTEXT, s.dim, 1, 0),
                                s.heads, s.tokens, s.keep, .local = 1});
}
