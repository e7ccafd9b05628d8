// The loops around an instruction set's tile kernels, where a register holds fewer rows than a panel.
// The including file defines TILE_TOKENS, int4_lanes and int8_lanes, which take LANES rows of one tile.
#pragma once

#include "kernels/matmul/strip.h"
#include "kernels/matmul/tile.h"

COLI_INLINE void multiply_tile(ColiFormat format, int tokens, ColiStripRow *out, int panel, const ColiTile *tile,
                               int64_t index, const void *const *rows) {
  for (int row = panel * COLI_PANEL_ROWS; row < (panel + 1) * COLI_PANEL_ROWS; row += LANES) {
    if (format == COLI_INT4) {
      int4_lanes(tokens, out, row, tile, index, rows);
    } else {
      int8_lanes(tokens, out, row, tile, index, rows);
    }
  }
}

COLI_INLINE void multiply_panels(ColiFormat format, ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) {
  for (int64_t index = 0; index < weights.tiles_per_panel; index++) {
    for (int panel = 0; panel < weights.panels; panel++) {
      const ColiTile *tile = weights.tiles + panel * weights.tiles_per_panel + index;
      for (int line = 0; line < COLI_TILE_BYTES / 64; line++)
        coli_prefetch_line(tile, coli_tiles_to_next(index, weights.tiles_per_panel), line);
      int t = 0;
      for (; t + TILE_TOKENS <= tokens->count; t += TILE_TOKENS)
        multiply_tile(format, TILE_TOKENS, out + t, panel, tile, index, tokens->rows + t);
      for (; t < tokens->count; t++) multiply_tile(format, 1, out + t, panel, tile, index, tokens->rows + t);
    }
  }
}

void coli_panels_int4(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) {
  multiply_panels(COLI_INT4, out, weights, tokens);
}

void coli_panels_int8(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) {
  multiply_panels(COLI_INT8, out, weights, tokens);
}
