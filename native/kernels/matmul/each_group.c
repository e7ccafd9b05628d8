#include "kernels/matmul/each_group.h"

#include "kernels/matmul/linear.h"

void coli_each_group(ColiRun *run, float *out, const float *in, const ColiMatrix *matrix, int64_t groups,
                     void *packed) {
  ColiRun by_group = *run;
  by_group.rows *= groups;
  by_group.packed = packed;
  coli_linear(&by_group, in, 1, &(ColiProjection){out, matrix, NULL});
}
