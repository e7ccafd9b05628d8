#include "kernels/residual/bound.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *x;
  int64_t width;
  float limit;
} Bounding;

static void clip_row(const Bounding *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES)
    vstore_first(job->x + i, vclamp(vload_first(job->x + i, left), -job->limit, job->limit), left);
}
COLI_ROW_TASK(clip_rows, clip_row)

void coli_clip(ColiRun *run, float *x, int64_t width, double limit) {
  coli_for_rows(run, run->rows, width, clip_rows, &(Bounding){x, width, (float)limit});
}

static void cap_row(const Bounding *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES)
    vstore_first(job->x + i, vtanh(vload_first(job->x + i, left) / job->limit) * job->limit, left);
}
COLI_ROW_TASK(cap_rows, cap_row)

void coli_squash(ColiRun *run, float *x, int64_t width, double limit) {
  coli_for_rows(run, run->rows, 4 * width, cap_rows, &(Bounding){x, width, (float)limit});
}
