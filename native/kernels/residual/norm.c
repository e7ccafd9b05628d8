#include "kernels/residual/norm.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *out;
  const float *in;
  ColiNorm norm;
} Normalising;

static void normalise_group(const Normalising *job, int64_t group) {
  const ColiNorm *norm = &job->norm;
  int64_t width = norm->width, learned = norm->gain_per_group ? group % norm->groups * width : 0;
  const float *in = job->in + group * width;
  vf sum = {0}, squares = {0};
  for (int64_t i = 0; norm->centred && i < width; i += LANES) sum += vload_first(in + i, width - i);
  float mean = vsum(sum) / (float)width;
  for (int64_t i = 0; i < width; i += LANES) {
    vf value = vselect(vlane_numbers() < (int32_t)(width - i), vload_first(in + i, width - i) - mean, (vf){0});
    squares = vfma(value, value, squares);
  }
  float inverse = 1 / sqrtf(vsum(squares) / (float)width + (float)norm->eps);
  for (int64_t i = 0; i < width; i += LANES) {
    vf value = (vload_first(in + i, width - i) - mean) * inverse;
    if (norm->gain) value *= vload_first(norm->gain + learned + i, width - i) + (float)norm->gain_offset;
    if (norm->bias) value += vload_first(norm->bias + learned + i, width - i);
    vstore_first(job->out + group * width + i, value, width - i);
  }
}
COLI_ROW_TASK(normalise_groups, normalise_group)

void coli_norm(ColiRun *run, float *out, const float *in, ColiNorm norm) {
  coli_for_rows(run, run->rows * norm.groups, norm.width, normalise_groups, &(Normalising){out, in, norm});
}

void coli_rms_norm(ColiRun *run, float *out, const float *in, const float *gain, int64_t groups, int64_t width,
                   double eps) {
  coli_norm(run, out, in, (ColiNorm){.gain = gain, .groups = groups, .width = width, .eps = eps});
}
