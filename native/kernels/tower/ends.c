#include "kernels/tower/ends.h"

void coli_tower_input(ColiRun *run, float *out, int64_t width) {
  memcpy(out, run->encoding->input, (size_t)(run->rows * width) * sizeof *out);
}

void coli_merge_rows(ColiRun *run, int64_t count) { run->rows /= count; }

void coli_tower_output(ColiRun *run, const float *in, int64_t width) {
  int64_t tokens = coli_grid_cells(run->encoding->layout);
  if (run->rows == tokens) {
    memcpy(run->encoding->output, in, (size_t)(tokens * width) * sizeof *in);
  } else {
    coli_fail(run->error, COLI_ERROR_FORMAT, "The tower makes %lld tokens of this grid, but the prompt has %lld.",
              (long long)run->rows, (long long)tokens);
  }
}
