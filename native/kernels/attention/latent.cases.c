#include "kernels/attention/latent.h"

#include "cases/cases.h"

// The matrix is never tiled.
#define SHAPES(format)                                                                                                 \
  {1, 1, 3, 5, format}, {6, 2, 32, 64, format}, { 8, 3, 67, 531, format }
#define ROWS                                                                                                           \
  SHAPES(COLI_F32), SHAPES(COLI_F16), SHAPES(COLI_BF16), SHAPES(COLI_SCALED_FP8), SHAPES(COLI_SCALED_FP4),             \
      SHAPES(COLI_SCALED_INT8), SHAPES(COLI_SCALED_INT4), {131, 2, 9, 20}, COLI_BENCH(64, 16, 128, 512, COLI_BF16)

COLI_CASES(coli_latent_queries, 4e-6, (rows, heads, dim, rank, format), ROWS) {
  ColiLatent latent = {case_matrix(s.format, s.heads * 2 * s.dim, s.rank), s.heads, s.dim, s.dim, .slice = 6};
  case_macs(s.rows * s.heads * s.dim * s.rank);
  COLI_CALL(run, case_outputs(s.rows * s.heads * (s.rank + 6)), case_inputs(s.rows * s.heads * (s.dim + 6)), latent);
}

COLI_CASES(coli_latent_values, 4e-6, (rows, heads, dim, rank, format), ROWS) {
  ColiLatent latent = {case_matrix(s.format, s.heads * 2 * s.dim, s.rank), s.heads, s.dim, s.dim};
  case_macs(s.rows * s.heads * s.dim * s.rank);
  COLI_CALL(run, case_outputs(s.rows * s.heads * s.dim), case_inputs(s.rows * s.heads * s.rank), latent);
}
