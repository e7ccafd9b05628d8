#include "kernels/residual/hidden.h"

#include "cases/cases.h"

COLI_CASES(coli_give_hidden, 0, (rows, width), {1, 3}, {5, 16}, {70, 523}, COLI_BENCH(64, 4096)) {
  run->hidden = case_outputs(s.rows * s.width);
  COLI_CALL(run, case_inputs(s.rows * s.width), s.width);
}

COLI_CASES(coli_take_hidden, 0, (rows, width), {1, 3}, {5, 16}, {70, 523}, COLI_BENCH(64, 4096)) {
  run->hidden = (float *)case_inputs(s.rows * s.width);
  COLI_CALL(run, case_outputs(s.rows * s.width), s.width);
}
