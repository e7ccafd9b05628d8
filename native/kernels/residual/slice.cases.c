#include "kernels/residual/slice.h"

#include "cases/cases.h"

COLI_CASES(coli_slice, 0, (rows, count, groups), COLI_WIDTHS(3), COLI_BENCH(64, 128, 32)) {
  ColiSlice slice = {s.groups, s.count, .from_width = s.count + 5, .from = 2, .to_width = s.count + 1, .to = 1};
  COLI_CALL(run, case_outputs(s.rows * s.groups * slice.to_width), case_inputs(s.rows * s.groups * slice.from_width),
            slice);
}
