#include "kernels/residual/slice.h"

#include "kernels/rows.h"

typedef struct {
  float *out;
  const float *in;
  ColiSlice slice;
} Copy;

static void copy_group(const Copy *job, int64_t group) {
  const ColiSlice *slice = &job->slice;
  memcpy(job->out + group * slice->to_width + slice->to, job->in + group * slice->from_width + slice->from,
         (size_t)slice->count * sizeof(float));
}
COLI_ROW_TASK(copy_groups, copy_group)

void coli_slice(ColiRun *run, float *out, const float *in, ColiSlice slice) {
  coli_for_rows(run, run->rows * slice.groups, slice.count, copy_groups, &(Copy){out, in, slice});
}
