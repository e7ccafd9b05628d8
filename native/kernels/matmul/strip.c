#include "kernels/matmul/strip.h"

#if COLI_ISA_neon
#include "kernels/matmul/panels_i8mm.h"
#endif

void coli_strip(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens) {
  if (tokens->form == COLI_INPUT_PAIRS) {
    coli_strip_fp4(out, matrix, row, tokens);
    return;
  }
  if (!coli_is_tiled(matrix->format)) {
    (coli_is_scaled(matrix->format) ? coli_strip_scaled : coli_strip_float)(out, matrix, row, tokens);
    return;
  }
  int64_t tiles = coli_panel_tiles(matrix);
  ColiPanels weights = {(const ColiTile *)matrix->data + row / COLI_PANEL_ROWS * tiles, tiles,
                        (int)coli_ceil_div(coli_min(COLI_STRIP_ROWS, matrix->rows - row), COLI_PANEL_ROWS)};
  memset(out, 0, (size_t)tokens->count * sizeof *out);
  if (tokens->form == COLI_INPUT_FLOAT) {
    coli_panels_exact(out, weights, matrix, tokens);
#if COLI_ISA_neon
  } else if (coli_suits_i8mm(tokens)) {
    coli_panels_i8mm(out, weights, matrix->format, tokens);
#endif
  } else if (matrix->format == COLI_INT4) {
    coli_panels_int4(out, weights, tokens);
  } else {
    coli_panels_int8(out, weights, tokens);
  }
}
