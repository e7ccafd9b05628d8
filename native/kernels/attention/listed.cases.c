#include "kernels/attention/listed.h"

#include "cases/cases.h"

// A row lists every `step`th token, back from its own.
COLI_CASES(coli_listed_attention, 1e-5, (rows, dim, heads, kv_heads, past, step, exact), {1, 3, 1, 1, 0, 1},
           {3, 16, 4, 2, 15, 1}, {7, 17, 7, 1, 300, 3}, {2, 64, 6, 2, 700, 37}, {20, 20, 2, 2, 120, 2, true},
           COLI_BENCH(1, 128, 32, 4, 8192, 4)) {
  int64_t queries = s.rows * s.heads, keys = s.rows * s.kv_heads * s.dim, width = 2 + (s.past + s.rows) / s.step;
  run->exact = s.exact;
  case_past(s.past);
  int32_t *lists = case_scratch(s.rows * width * sizeof *lists);
  for (int64_t row = 0; row < s.rows; row++) {
    int32_t *list = lists + row * width, own = run->positions[row];
    list[0] = own / s.step + 1;
    for (int32_t i = 0; i < list[0]; i++) list[1 + i] = own % s.step + i * s.step;
  }
  case_macs(2 * queries * s.dim * lists[0]);
  COLI_CALL(run, case_outputs(queries * s.dim), case_inputs(queries * s.dim), case_inputs(keys), case_inputs(keys),
            case_state(COLI_STATE_CONTEXT, 2 * COLI_PAGE_TOKENS * s.kv_heads * s.dim, COLI_PAGE_TOKENS, 0),
            (ColiHeads){.heads = s.heads, .kv_heads = s.kv_heads, .head_dim = s.dim, .scale = 1 / sqrt(s.dim)},
            (ColiTokenLists){lists, 1, width});
}
