#include "kernels/residual/norm.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *out;
  const float *in, *gain;
  int64_t width;
  float eps;
} Norm;

static void normalise_row(const Norm *job, int64_t row) {
  int64_t width = job->width;
  const float *in = job->in + row * width;
  vf squares = {0};
  for (int64_t i = 0; i < width; i += LANES)
    squares = vfma(vload_first(in + i, width - i), vload_first(in + i, width - i), squares);
  float inverse = 1 / sqrtf(vsum(squares) / (float)width + job->eps);
  for (int64_t i = 0; i < width; i += LANES) {
    vstore_first(job->out + row * width + i,
                 vload_first(in + i, width - i) * inverse * vload_first(job->gain + i, width - i), width - i);
  }
}
COLI_ROW_TASK(normalise_rows, normalise_row)

void coli_rms_norm(ColiRun *run, float *out, const float *in, const float *gain, int64_t groups, int64_t width,
                   double eps) {
  coli_for_rows(run, run->rows * groups, width, normalise_rows, &(Norm){out, in, gain, width, (float)eps});
}
