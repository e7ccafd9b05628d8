#include "kernels/residual/weigh.h"

#include "kernels/residual/add.h"
#include "kernels/rows.h"
#include "kernels/simd.h"

void coli_apply_gain(ColiRun *run, float *x, int64_t width, const float *gain) { coli_scale(run, x, width, *gain); }

typedef struct {
  float *x;
  const float *branch;
  int64_t width;
  ColiColumn weights;
} Update;

static void add_row(const Update *job, int64_t row) {
  vf weight = vsplat(job->weights.rows[row * job->weights.width + job->weights.column]);
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES)
    vstore_first(job->x + i, vfma(vload_first(job->branch + i, left), weight, vload_first(job->x + i, left)), left);
}
COLI_ROW_TASK(add_rows, add_row)

void coli_add_weighted(ColiRun *run, float *x, const float *branch, int64_t width, ColiColumn weights) {
  coli_for_rows(run, run->rows, width, add_rows, &(Update){x, branch, width, weights});
}
