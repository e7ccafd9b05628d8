#include "kernels/residual/gelu.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *x;
  int64_t width;
  bool tanh_form;
} Activating;

// By formula 7.1.26 of Abramowitz and Stegun, which has erf within 1.5e-7.
COLI_INLINE vf normal_share(vf x) {
  static const float factors[] = {-1.453152027f, 1.421413741f, -0.284496736f, 0.254829592f};
  vf t = 1.0f / (1.0f + 0.3275911f * 0.70710678f * vabs(x)), series = vsplat(1.061405429f);
  COLI_UNROLL
  for (int i = 0; i < 4; i++) series = vfma(series, t, vsplat(factors[i]));
  vf tail = 0.5f * series * t * vexp(-0.5f * x * x);
  return vselect(x < 0.0f, tail, 1.0f - tail);
}

static void activate_row(const Activating *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES) {
    vf x = vload_first(job->x + i, left);
    // (1 + tanh(y)) / 2 is sigmoid(2y).
    vf share = job->tanh_form ? vsigmoid(x * 1.59576912f * (1.0f + 0.044715f * x * x)) : normal_share(x);
    vstore_first(job->x + i, x * share, left);
  }
}
COLI_ROW_TASK(activate_rows, activate_row)

void coli_gelu(ColiRun *run, float *x, int64_t width, bool tanh_form) {
  coli_for_rows(run, run->rows, 4 * width, activate_rows, &(Activating){x, width, tanh_form});
}
