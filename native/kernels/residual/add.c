#include "kernels/residual/add.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *x;
  const float *branch;
  int64_t width;
  float scale;
} Update;

static void add_row(const Update *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES) {
    vstore_first(job->x + i,
                 vfma(vload_first(job->branch + i, left), vsplat(job->scale), vload_first(job->x + i, left)), left);
  }
}
COLI_ROW_TASK(add_rows, add_row)

void coli_add(ColiRun *run, float *x, const float *branch, int64_t width, double scale) {
  coli_for_rows(run, run->rows, width, add_rows, &(Update){x, branch, width, (float)scale});
}

static void scale_row(const Update *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES) {
    vstore_first(job->x + i, vload_first(job->x + i, left) * job->scale, left);
  }
}
COLI_ROW_TASK(scale_rows, scale_row)

void coli_scale(ColiRun *run, float *x, int64_t width, double scale) {
  coli_for_rows(run, run->rows, width, scale_rows, &(Update){x, NULL, width, (float)scale});
}

static void multiply_row(const Update *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES) {
    vstore_first(job->x + i, vload_first(job->x + i, left) * vload_first(job->branch + i, left), left);
  }
}
COLI_ROW_TASK(multiply_rows, multiply_row)

void coli_multiply(ColiRun *run, float *x, const float *by, int64_t width) {
  coli_for_rows(run, run->rows, width, multiply_rows, &(Update){x, by, width, 1});
}
