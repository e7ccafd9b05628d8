#include "kernels/residual/depth.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *out;
  ColiDepth depth;
} Attending;

static float score(const ColiDepth *depth, const float *source) {
  vf product = {0}, squares = {0};
  for (int64_t i = 0, left = depth->width; left > 0; i += LANES, left -= LANES) {
    vf value = vload_first(source + i, left);
    product = vfma(value, vload_first(depth->gain + i, left) * vload_first(depth->query + i, left), product);
    squares = vfma(value, value, squares);
  }
  return vsum(product) / sqrtf(vsum(squares) / (float)depth->width + (float)depth->eps);
}

static void attend_row(const Attending *job, int64_t row) {
  const ColiDepth *depth = &job->depth;
  int64_t width = depth->width, count = depth->finished + 1;
  const float *sources[COLI_MAX_LAYERS + 1];
  float weights[COLI_MAX_LAYERS + 1], largest = -INFINITY, total = 0;
  for (int64_t s = 0; s < count; s++) {
    sources[s] =
        s < depth->finished ? depth->blocks + (row * depth->capacity + s) * width : depth->partial + row * width;
    weights[s] = score(depth, sources[s]);
    largest = fmaxf(largest, weights[s]);
  }
  for (int64_t s = 0; s < count; s++) {
    weights[s] = expf(weights[s] - largest);
    total += weights[s];
  }
  for (int64_t i = 0, left = width; left > 0; i += LANES, left -= LANES) {
    vf sum = {0};
    for (int64_t s = 0; s < count; s++) sum = vfma(vload_first(sources[s] + i, left), vsplat(weights[s]), sum);
    vstore_first(job->out + row * width + i, sum / total, left);
  }
}
COLI_ROW_TASK(attend_rows, attend_row)

void coli_attend_depth(ColiRun *run, float *out, ColiDepth depth) {
  coli_for_rows(run, run->rows, 2 * (depth.finished + 1) * depth.width, attend_rows, &(Attending){out, depth});
}
