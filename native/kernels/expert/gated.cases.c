#include "kernels/expert/gated.h"

#include "cases/cases.h"

#define SHAPES(format)                                                                                                 \
  {1, 7, 5, format}, {2, 64, 128, format}, {9, 70, 150, format}, { 3, 70, 150, format, true }

COLI_CASES(coli_gated, 4e-6, (rows, width, inner, format, exact, limited), COLI_EACH_FORMAT(SHAPES), {131, 20, 35},
           {3, 33, 67, .limited = true}, COLI_BENCH(1, 2048, 1024, COLI_INT4), COLI_BENCH(64, 2048, 1024, COLI_INT4)) {
  run->exact = s.exact;
  run->packed = case_scratch(s.rows * coli_input_row_bytes(COLI_INPUT_BY_32, s.width));
  // An inner activation's last bit can move it to the next of 127 integers.
  if (coli_is_tiled(s.format) && !s.exact) case_tolerance(4e-3);
  case_macs(3 * s.rows * s.width * s.inner);
  COLI_CALL(
      run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width),
      case_scratch(s.rows * coli_inner_row_bytes(s.inner)), case_matrix(s.format, s.inner, s.width),
      case_matrix(s.format, s.inner, s.width), case_matrix(s.format, s.width, s.inner),
      s.limited
          ? (ColiActivation){.limit = 1.5, .slope = 1.7, .up_offset = 1, .soft_gate = 2, .soft_up = 3, .gelu = true}
          : (ColiActivation){0});
}

// With a `step` of 2, gate and up alternate in one bias.
COLI_CASES(coli_biased_gated, 4e-6, (rows, width, inner, step), {1, 7, 5, 1}, {2, 64, 128, 2}, {9, 70, 150, 1},
           {3, 33, 141, 2}, COLI_BENCH(64, 2048, 1024, 2)) {
  const float *both = case_inputs(2 * s.inner);
  case_macs(3 * s.rows * s.width * s.inner);
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width),
            case_scratch(s.rows * coli_inner_row_bytes(s.inner)), case_matrix(COLI_BF16, s.inner, s.width),
            case_matrix(COLI_BF16, s.inner, s.width), case_matrix(COLI_BF16, s.width, s.inner), (ColiActivation){0},
            (ColiBiases){both, both, case_inputs(s.width), s.step == 2 ? 1 : s.inner, s.step});
}
