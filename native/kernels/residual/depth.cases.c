#include "kernels/residual/depth.h"

#include "cases/cases.h"

COLI_CASES(coli_attend_depth, 1e-5, (rows, width, finished), COLI_WIDTHS(3), {2, 17}, COLI_BENCH(64, 4096, 4)) {
  int64_t capacity = s.finished + 1;
  COLI_CALL(run, case_outputs(s.rows * s.width),
            (ColiDepth){case_inputs(s.rows * capacity * s.width), case_inputs(s.rows * s.width), case_inputs(s.width),
                        case_matrix(COLI_F32, 1, s.width)->data, s.finished, capacity, s.width, 1e-6});
}
