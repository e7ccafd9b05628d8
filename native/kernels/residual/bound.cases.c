#include "kernels/residual/bound.h"

#include "cases/cases.h"

COLI_CASES(coli_clip, 0, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), s.width, s.width > 4 ? 1 : 0.01);
}

COLI_CASES(coli_squash, 2e-6, (rows, width), COLI_WIDTHS(), COLI_BENCH(64, 4096)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), s.width, 1.5);
}
