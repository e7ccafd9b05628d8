#include "kernels/tower/cells.h"

#include "cases/cases.h"

COLI_CASES(coli_fold_cells, 0, (rows, frames, side, channels, fold_frames, fold_side), {2, 2, 6, 3, 1, 3},
           {1, 2, 1, 16, 2, 1}, {70, 4, 4, 17, 2, 2}, COLI_BENCH(256, 2, 40, 3, 1, 5)) {
  int64_t values = s.rows * s.frames * s.side * s.side * s.channels;
  COLI_CALL(run, case_outputs(values), case_inputs(values),
            ((ColiFold){s.frames, s.side, s.channels, s.fold_frames, s.fold_side}));
}

#define SHAPES(format)                                                                                                 \
  {1, 3, 5, 7, format}, { 9, 4, 16, 1100, format }

COLI_CASES(coli_embed_levels, 1e-6, (rows, bands, levels, width, format), COLI_EACH_FORMAT(SHAPES),
           COLI_BENCH(64, 80, 16, 4096, COLI_BF16)) {
  const int64_t *numbers = case_numbers(s.rows * s.bands, s.levels);
  float *in = case_scratch(s.rows * s.bands * (int64_t)sizeof *in);
  for (int64_t i = 0; i < s.rows * s.bands; i++) in[i] = (float)numbers[i];
  COLI_CALL(run, case_outputs(s.rows * s.width), in, case_matrix(s.format, s.bands * s.levels, s.width), s.bands);
}
