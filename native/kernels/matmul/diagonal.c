#include "kernels/matmul/diagonal.h"

#include "kernels/matmul/strip.h"

typedef struct {
  float *out;
  const ColiMatrix *matrix;
  ColiInput input;              // [rows][groups]
  int64_t rows, groups, strips; // strips of one group
} Diagonal;

// A strip starts at a panel, so a group's first one may begin with rows of the group before, which are dropped.
static void project_strip(const void *argument, int64_t task) {
  const Diagonal *job = argument;
  int64_t width = job->matrix->rows, group = task / job->strips % job->groups;
  int64_t first = task / job->strips / job->groups * COLI_STRIP_TOKENS, start = group * (width / job->groups);
  int64_t row = start - start % COLI_PANEL_ROWS + task % job->strips * COLI_STRIP_ROWS;
  int64_t from = coli_max(row, start), to = coli_min(row + COLI_STRIP_ROWS, start + width / job->groups);
  if (from >= to) return;

  ColiTokens tokens;
  _Alignas(64) ColiStripRow products[COLI_STRIP_TOKENS];
  ColiInput input = job->input;
  input.rows += group * input.row_bytes;
  input.row_bytes *= job->groups;
  coli_gather_tokens(&tokens, input, NULL, first, job->rows);
  coli_strip(products, job->matrix, row, &tokens);
  for (int t = 0; t < tokens.count; t++)
    memcpy(job->out + (first + t) * width + from, products[t] + (from - row), (size_t)(to - from) * sizeof(float));
}

void coli_diagonal(ColiRun *run, float *out, const float *in, const ColiMatrix *matrix, int64_t groups, void *packed) {
  ColiRun by_group = *run;
  by_group.rows *= groups;
  by_group.packed = packed;
  int64_t outputs = matrix->rows / groups, lead = outputs % COLI_PANEL_ROWS ? COLI_PANEL_ROWS - 1 : 0;
  Diagonal job = {out,       matrix, coli_input_for(&by_group, matrix, in),
                  run->rows, groups, coli_ceil_div(lead + outputs, COLI_STRIP_ROWS)};
  coli_parallel(run->pool, groups * job.strips * coli_ceil_div(run->rows, COLI_STRIP_TOKENS), project_strip, &job);
}
