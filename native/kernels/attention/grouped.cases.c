#include "kernels/attention/grouped.h"

#include "cases/cases.h"

// The past ends inside a page, at one, and beyond a segment.
COLI_CASES(coli_grouped_attention, 1e-5, (rows, dim, heads, kv_heads, past, exact, window, extent, capped),
           {1, 3, 1, 1}, {1, 16, 4, 2, 15}, {3, 17, 6, 2, 16}, {7, 64, 7, 1, 125}, {2, 136, 2, 2, 300},
           {3, 8, 9, 1, 9000}, {40, 20, 3, 3, 120, true}, {60, 24, 4, 2, 150, false, 21},
           {9, 8, 4, 1, 140, true, 50, 37}, {5, 19, 6, 2, 130, .capped = true}, COLI_BENCH(1, 128, 32, 4, 4096),
           COLI_BENCH(64, 128, 32, 4, 512)) {
  int64_t queries = s.rows * s.heads, keys = s.rows * s.kv_heads * s.dim;
  run->exact = s.exact;
  case_past(s.past);
  const ColiState *cache =
      case_state(s.window ? COLI_STATE_WINDOW : COLI_STATE_CONTEXT, 2 * COLI_PAGE_TOKENS * s.kv_heads * s.dim,
                 COLI_PAGE_TOKENS, s.window + COLI_PAGE_TOKENS);
  ColiDistances distances = {.window = s.window};
  if (s.extent)
    distances = (ColiDistances){s.window, case_inputs(queries * 2), case_inputs(2 * s.extent), 2, s.extent, 100, 0.1};
  if (s.capped) {
    distances.cap = 2;
    distances.sinks = case_inputs(s.heads);
  }
  case_macs(2 * queries * s.dim * (s.past + (s.rows + 1) / 2));
  COLI_CALL(run, case_outputs(queries * s.dim), case_inputs(queries * s.dim), case_inputs(keys), case_inputs(keys),
            cache, (ColiHeads){.heads = s.heads, .kv_heads = s.kv_heads, .head_dim = s.dim, .scale = 1 / sqrt(s.dim)},
            distances);
}
