#include "kernels/residual/embed.h"

#include "cases/cases.h"

#define WIDTHS(format)                                                                                                 \
  {1, 3, format}, {3, 16, format}, {2, 128, format}, { 70, 523, format }

COLI_CASES(coli_embed, 0, (rows, width, format), COLI_EACH_FORMAT(WIDTHS), COLI_BENCH(64, 4096, COLI_BF16)) {
  const ColiMatrix *table = case_matrix(s.format, CASE_VOCABULARY, s.width);
  case_bytes(s.rows * s.width * 4 + coli_rows_bytes(table, s.rows));
  COLI_CALL(run, case_outputs(s.rows * s.width), table);
}

COLI_CASES(coli_keep_outputs, 0, (rows, width), {2, 3}, {5, 16}, {70, 523}, COLI_BENCH(64, 4096)) {
  COLI_CALL(run, 2, (ColiCarried[]){{case_outputs(s.rows * s.width), s.width}, {case_outputs(s.rows), 1}});
}

COLI_CASES(coli_splice, 0, (rows, width), {2, 3}, {5, 16}, {70, 523}, COLI_BENCH(64, 4096)) {
  const float *rows = case_inputs(s.rows * s.width);
  float *x = case_outputs(s.rows * s.width);
  run->embedded = case_scratch(s.rows * (int64_t)sizeof *run->embedded);
  for (int64_t row = 0; row < s.rows; row++) run->embedded[row] = row % 3 ? rows + row * s.width : NULL;
  COLI_CALL(run, x, s.width);
}
