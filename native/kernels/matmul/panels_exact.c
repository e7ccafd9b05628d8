// Integer weights against float32 activations, for --exact: a tile is decoded once and used for every token.
#include "kernels/matmul/strip.h"
#include "kernels/matmul/tile.h"

void coli_panels_exact(ColiStripRow *out, ColiPanels weights, const ColiMatrix *matrix, const ColiTokens *tokens) {
  int64_t tile_columns = coli_tile_columns(matrix->format);
  for (int row = 0; row < weights.panels * COLI_PANEL_ROWS; row += LANES) {
    const ColiTile *tile = weights.tiles + row / COLI_PANEL_ROWS * weights.tiles_per_panel;
    for (int64_t first = 0; first < matrix->columns; first += tile_columns, tile++) {
      int count = (int)coli_min(tile_columns, matrix->columns - first);
      vf decoded[COLI_INT4_TILE_COLUMNS];
      for (int i = 0; i < count; i++) decoded[i] = coli_tile_column(matrix->format, tile, row % COLI_PANEL_ROWS, i);
      for (int t = 0; t < tokens->count; t++) {
        const float *input = (const float *)tokens->rows[t] + first;
        vf sum = {0};
        for (int i = 0; i < count; i++) sum = vfma(decoded[i], vsplat(input[i]), sum);
        vstore(out[t] + row, vload(out[t] + row) + sum);
      }
    }
  }
}
