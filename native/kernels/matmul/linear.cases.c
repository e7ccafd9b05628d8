#include "kernels/matmul/linear.h"

#include "cases/cases.h"
#include "kernels/matmul/input.h"

// Outputs around a panel and a strip, columns around a step and a tile, and tokens around a tile and a strip's worth.
#define SHAPES(format)                                                                                                 \
  {1, 1, 1, format}, {1, 15, 31, format}, {1, 64, 128, format}, {1, 67, 1061, format}, {2, 16, 64, format},            \
      {3, 17, 129, format}, {4, 48, 256, format}, {7, 65, 200, format}, {13, 130, 300, format}, {131, 33, 40, format}, \
      {1, 35, 150, format, true}, {9, 70, 150, format, true}, COLI_BENCH(1, 2048, 2048, format),                       \
      COLI_BENCH(128, 1024, 2048, format)

// Inputs are rounded to the same integers everywhere, so the integer formats need no wider a tolerance.
COLI_CASES(coli_linear, 4e-6, (rows, outputs, columns, format, exact), COLI_EACH_FORMAT(SHAPES)) {
  run->exact = s.exact;
  run->packed = case_scratch(s.rows * coli_input_row_bytes(COLI_INPUT_BY_32, s.columns));
  ColiProjection projections[] = {
      {case_outputs(s.rows * s.outputs), case_matrix(s.format, s.outputs, s.columns), NULL},
      {case_outputs(s.rows * 5), case_matrix(COLI_BF16, 5, s.columns), case_inputs(5)},
  };
  case_macs(s.rows * s.outputs * s.columns);
  COLI_CALL(run, case_inputs(s.rows * s.columns), s.timed ? 1 : 2, projections);
}
