#include "kernels/residual/weigh.h"

#include "cases/cases.h"

COLI_CASES(coli_apply_gain, 0, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), s.width, case_inputs(1));
}

COLI_CASES(coli_add_weighted, 1e-6, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width), s.width,
            (ColiColumn){case_inputs(s.rows * 3), 3, 1});
}
