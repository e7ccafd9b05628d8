#include "kernels/residual/gate.h"

#include "cases/cases.h"

COLI_CASES(coli_gate, 1e-6, (rows, width, by_row, silu), COLI_WIDTHS(), COLI_WIDTHS(true), COLI_WIDTHS(false, true),
           COLI_BENCH(64, 4096)) {
  int64_t gates = s.by_row ? 1 : s.width;
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * gates), s.width, gates, s.silu);
}
