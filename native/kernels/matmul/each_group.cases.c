#include "kernels/matmul/each_group.h"

#include "cases/cases.h"
#include "kernels/matmul/input.h"

#define SHAPES(format)                                                                                                 \
  {1, 3, 5, 7, format}, { 9, 4, 70, 150, format }

COLI_CASES(coli_each_group, 4e-6, (rows, groups, outputs, columns, format), COLI_EACH_FORMAT(SHAPES),
           COLI_BENCH(1, 4, 2048, 2048, COLI_INT8)) {
  int64_t inputs = s.rows * s.groups;
  case_macs(inputs * s.outputs * s.columns);
  COLI_CALL(run, case_outputs(inputs * s.outputs), case_inputs(inputs * s.columns),
            case_matrix(s.format, s.outputs, s.columns), s.groups,
            case_scratch(inputs * coli_input_row_bytes(COLI_INPUT_BY_32, s.columns)));
}
