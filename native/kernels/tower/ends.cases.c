#include "kernels/tower/ends.h"

#include "cases/cases.h"

COLI_CASES(coli_tower_input, 0, (rows, width), {2, 3}, {5, 16}, {70, 523}, COLI_BENCH(1024, 1536)) {
  ColiMedia item = {.input = (float *)case_inputs(s.rows * s.width)};
  run->encoding = &item;
  COLI_CALL(run, case_outputs(s.rows * s.width), s.width);
}

COLI_CASES(coli_merge_rows, 0, (rows, count), {1, 1}, {8, 4}, {18, 9}, COLI_BENCH(1024, 4)) {
  int32_t *rows = case_integer_outputs(1);
  case_bytes(sizeof *rows);
  COLI_CALL(run, s.count);
  *rows = (int32_t)run->rows;
}

COLI_CASES(coli_tower_output, 0, (rows, width), {2, 3}, {5, 16}, {70, 523}, COLI_BENCH(256, 4096)) {
  ColiMedia item = {.layout = {s.rows, 1, 1}, .output = case_outputs(s.rows * s.width)};
  run->encoding = &item;
  COLI_CALL(run, case_inputs(s.rows * s.width), s.width);
}
