#include "kernels/residual/hidden.h"

void coli_give_hidden(ColiRun *run, const float *x, int64_t width) {
  memcpy(run->hidden, x, (size_t)(run->rows * width) * sizeof *x);
}

void coli_take_hidden(ColiRun *run, float *out, int64_t width) {
  memcpy(out, run->hidden, (size_t)(run->rows * width) * sizeof *out);
}
