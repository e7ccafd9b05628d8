#include "kernels/matmul/recode.h"

#include "cases/cases.h"

#define SHAPES(format)                                                                                                 \
  {3, 31, format}, {16, 128, format}, { 19, 200, format }

COLI_CASES(coli_recode, 0, (rows, columns, format), COLI_EACH_FORMAT(SHAPES), COLI_BENCH(256, 2048, COLI_BF16)) {
  const ColiMatrix *from = case_matrix(s.format, s.rows, s.columns);
  ColiMatrix int4 = {COLI_INT4, s.rows, s.columns}, int8 = {COLI_INT8, s.rows, s.columns};
  int4.data = case_integer_outputs(coli_matrix_bytes(&int4) / 4);
  COLI_CALL(&int4, from);
  if (s.timed) return;
  int8.data = case_integer_outputs(coli_matrix_bytes(&int8) / 4);
  COLI_CALL(&int8, from);
}
