#include "kernels/residual/norm.h"

#include "cases/cases.h"

COLI_CASES(coli_norm, 2e-6, (rows, width, groups, centred, gain_per_group), COLI_WIDTHS(1, true),
           COLI_WIDTHS(3, false, true), COLI_BENCH(64, 4096, 1, true)) {
  int64_t count = s.rows * s.groups * s.width, learned = s.gain_per_group ? s.groups * s.width : s.width;
  COLI_CALL(run, case_outputs(count), case_inputs(count),
            (ColiNorm){.gain = case_inputs(learned),
                       .bias = s.centred ? case_inputs(learned) : NULL,
                       .groups = s.groups,
                       .width = s.width,
                       .eps = 1e-5,
                       .gain_offset = 1,
                       .gain_per_group = s.gain_per_group,
                       .centred = s.centred});
}

COLI_CASES(coli_rms_norm, 2e-6, (rows, width, groups), COLI_WIDTHS(1), {3, 20, 4}, COLI_BENCH(64, 4096, 1)) {
  float *x = case_outputs(s.rows * s.groups * s.width);
  COLI_CALL(run, x, x, case_inputs(s.width), s.groups, s.width, 1e-6);
}
