// The integer products in plain C. The other instruction sets get the same integers.
#include "kernels/matmul/strip.h"
#include "kernels/matmul/tile.h"

enum { TILE_TOKENS = 4 };

// The weights, less their scales, of one block of LANES rows.
COLI_INLINE void decode_block(ColiFormat format, int16_t weights[LANES][32], const ColiTile *tile, int lane,
                              int block) {
  for (int r = 0; r < LANES; r++) {
    COLI_UNROLL
    for (int i = 0; i < 32; i++) {
      int int4 = (int)(tile->codes[(4 * block + i / 8) % 16][lane + r] >> (8 * (i % 4) + (i & 4)) & 15);
      int int8 = (int)(tile->codes[(8 * block + i / 4) % 16][lane + r] >> (8 * (i % 4)) & 255);
      weights[r][i] = (int16_t)(format == COLI_INT4 ? int4 - COLI_INT4_ZERO : int8 - COLI_INT8_ZERO);
    }
  }
}

COLI_INLINE vi dot_block(int16_t weights[LANES][32], const int8_t *codes) {
  vi sums = {0};
  for (int r = 0; r < LANES; r++) {
    int32_t sum = 0;
    for (int i = 0; i < 32; i++) sum += weights[r][i] * (int16_t)codes[i];
    sums[r] = sum;
  }
  return sums;
}

COLI_INLINE void int4_lanes(int tokens, ColiStripRow *out, int row, const ColiTile *tile, int64_t record,
                            const void *const *rows) {
  int lane = row % COLI_PANEL_ROWS;
  vi totals[TILE_TOKENS] = {0};
  for (int block = 0; block < 4; block++) {
    int16_t weights[LANES][32];
    decode_block(COLI_INT4, weights, tile, lane, block);
    for (int t = 0; t < tokens; t++) {
      totals[t] += dot_block(weights, ((const ColiPacked *)rows[t])[record].codes + 32 * block) *
                   coli_int4_multiplier(tile, lane, block);
    }
  }
  for (int t = 0; t < tokens; t++) {
    coli_add_scaled_sum(out[t] + row, totals[t], coli_int4_scale(tile, lane),
                        ((const ColiPacked *)rows[t])[record].scales[0]);
  }
}

COLI_INLINE void int8_lanes(int tokens, ColiStripRow *out, int row, const ColiTile *tile, int64_t index,
                            const void *const *rows) {
  int lane = row % COLI_PANEL_ROWS;
  for (int half = 0; half < 2; half++) {
    int block = (int)(index % 2) * 2 + half;
    int16_t weights[LANES][32];
    decode_block(COLI_INT8, weights, tile, lane, half);
    for (int t = 0; t < tokens; t++) {
      const ColiPacked *input = (const ColiPacked *)rows[t] + index / 2;
      coli_add_scaled_sum(out[t] + row, dot_block(weights, input->codes + 32 * block),
                          coli_int8_scale(tile, lane, half), input->scales[block]);
    }
  }
}

#include "kernels/matmul/panels_by_lanes.h"
