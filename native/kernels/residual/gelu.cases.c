#include "kernels/residual/gelu.h"

#include "cases/cases.h"

COLI_CASES(coli_gelu, 2e-6, (rows, width, tanh_form), COLI_WIDTHS(false), COLI_WIDTHS(true), COLI_BENCH(64, 4096)) {
  int64_t count = s.rows * s.width;
  const float *seeded = case_inputs(count);
  float *x = case_outputs(count);
  for (int64_t i = 0; i < count; i++) x[i] = seeded[i] * (float)(1 + i % 4);
  double *expected = s.timed ? NULL : case_reference(x);
  for (int64_t i = 0; expected && i < count; i++) {
    double cubic = x[i] + 0.044715 * pow(x[i], 3);
    expected[i] = x[i] * (1 + (s.tanh_form ? tanh(0.7978845608028654 * cubic) : erf(x[i] / sqrt(2)))) / 2;
  }
  COLI_CALL(run, x, s.width, s.tanh_form);
}
