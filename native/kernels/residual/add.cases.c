#include "kernels/residual/add.h"

#include "cases/cases.h"

COLI_CASES(coli_add, 1e-6, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width), s.width, 0.7);
}

COLI_CASES(coli_scale, 0, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), s.width, 0.7);
}

COLI_CASES(coli_multiply, 0, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width), s.width);
}
