#include "kernels/matmul/linear.h"

#include "kernels/matmul/multiplier.h"
#include "kernels/matmul/strip.h"
#include "kernels/simd.h"

typedef struct {
  const ColiProjection *projections;
  ColiInput input;
  int64_t rows, strips; // of the batch; of all the matrices
} Linear;

static int64_t strips_of(const ColiProjection *projection) {
  return coli_ceil_div(projection->matrix->rows, COLI_STRIP_ROWS);
}

// Consecutive tasks share their tokens, which therefore stay in the L2 cache while the weights stream by.
static void project_strip(const void *argument, int64_t task) {
  const Linear *job = argument;
  const ColiProjection *projection = job->projections;
  int64_t first = task / job->strips * COLI_STRIP_TOKENS, strip = task % job->strips;
  while (strip >= strips_of(projection)) strip -= strips_of(projection++);
  int64_t row = strip * COLI_STRIP_ROWS, width = projection->matrix->rows,
          count = coli_min(COLI_STRIP_ROWS, width - row);

  ColiTokens tokens;
  _Alignas(64) ColiStripRow products[COLI_STRIP_TOKENS];
  coli_gather_tokens(&tokens, job->input, NULL, first, job->rows);
  coli_strip(products, projection->matrix, row, &tokens);
  for (int t = 0; t < tokens.count; t++) {
    for (int64_t i = 0; i < count; i += LANES) {
      vf value = vload(products[t] + i);
      if (projection->bias) value += vload_first(projection->bias + row + i, count - i);
      vstore_first(projection->out + (first + t) * width + row + i, value, count - i);
    }
  }
}

void coli_linear(ColiRun *run, const float *in, int64_t count, const ColiProjection *projections) {
  for (const ColiProjection *next = projections, *end = projections + count; next < end;) {
    const ColiProjection *first = next;
    while (next < end && next->matrix->address) next++;
    if (next > first) {
      run->multiplier->linear(run->multiplier, run, in, next - first, first);
      continue;
    }
    Linear job = {next, coli_input_for(run, next->matrix, in), run->rows, 0};
    for (; next < end && !next->matrix->address && coli_input_form(run, next->matrix) == job.input.form; next++)
      job.strips += strips_of(next);
    coli_parallel(run->pool, job.strips * coli_ceil_div(run->rows, COLI_STRIP_TOKENS), project_strip, &job);
  }
}
