#include "kernels/matmul/diagonal.h"

#include "cases/cases.h"
#include "kernels/matmul/input.h"

#define SHAPES(format)                                                                                                 \
  {1, 3, 5, 7, format}, {2, 2, 64, 128, format}, { 9, 3, 70, 150, format }

COLI_CASES(coli_diagonal, 4e-6, (rows, groups, outputs, columns, format), COLI_EACH_FORMAT(SHAPES),
           COLI_BENCH(64, 8, 256, 1024, COLI_INT8)) {
  int64_t inputs = s.rows * s.groups;
  case_macs(inputs * s.outputs * s.columns);
  COLI_CALL(run, case_outputs(inputs * s.outputs), case_inputs(inputs * s.columns),
            case_matrix(s.format, s.groups * s.outputs, s.columns), s.groups,
            case_scratch(inputs * coli_input_row_bytes(COLI_INPUT_BY_32, s.columns)));
}
