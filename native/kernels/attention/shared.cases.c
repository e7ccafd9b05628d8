#include "kernels/attention/shared.h"

#include "cases/cases.h"

// With a `step`, a row selects every so many entries.
COLI_CASES(coli_shared_attention, 1e-5, (rows, key_width, value_width, heads, past, window, step, exact), {1, 3, 2, 1},
           {3, 16, 16, 4, 62}, {7, 72, 64, 7, 130}, {2, 35, 19, 131, 70, .exact = true}, {30, 20, 20, 3, 100, 9},
           {5, 33, 17, 6, 300, 9, 3}, COLI_BENCH(1, 576, 512, 64, 2048)) {
  int64_t queries = s.rows * s.heads, width = 2 + s.past + s.rows;
  run->exact = s.exact;
  case_past(s.past);
  ColiSharedKeys keys = {.cache = case_state(COLI_STATE_CONTEXT, s.key_width, 1, 0),
                         .window = s.window,
                         .heads = s.heads,
                         .key_width = s.key_width,
                         .value_width = s.value_width,
                         .scale = 1 / sqrt(s.key_width)};
  if (s.window) {
    keys.recent = case_inputs(s.rows * s.key_width);
    keys.history = case_state(COLI_STATE_HISTORY, s.key_width, 1, s.window);
    keys.sinks = case_inputs(s.heads);
  }
  if (s.step) {
    int32_t *selection = case_scratch(s.rows * width * sizeof *selection);
    for (int64_t row = 0; row < s.rows; row++) {
      selection[row * width] = run->positions[row] / s.step;
      for (int32_t i = 0; i < selection[row * width]; i++) selection[row * width + 1 + i] = i * s.step;
    }
    keys.selection = selection;
    keys.selection_width = width;
  }
  case_macs(queries * (s.key_width + s.value_width) * (s.past + (s.rows + 1) / 2));
  COLI_CALL(run, case_outputs(queries * s.value_width), case_inputs(queries * s.key_width), keys);
}
