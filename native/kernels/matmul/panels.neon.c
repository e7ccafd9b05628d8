// A quarter of a line of a tile is one register: 4 rows by 4 bytes. sdot picks its four activations by lane.
#include "kernels/matmul/strip.h"
#include "kernels/matmul/tile.h"

enum { TILE_TOKENS = 4 };

// Signed weights of 32 columns against a block's activations.
COLI_INLINE vi dot_block(const int8x16_t weights[8], const int8_t *codes) {
  int32x4_t sums[2] = {0};
  COLI_UNROLL
  for (int half = 0; half < 2; half++) {
    int8x16_t inputs = vld1q_s8(codes + 16 * half);
    sums[half] = vdotq_laneq_s32(sums[half], weights[4 * half], inputs, 0);
    sums[half] = vdotq_laneq_s32(sums[half], weights[4 * half + 1], inputs, 1);
    sums[half] = vdotq_laneq_s32(sums[half], weights[4 * half + 2], inputs, 2);
    sums[half] = vdotq_laneq_s32(sums[half], weights[4 * half + 3], inputs, 3);
  }
  return (vi)vaddq_s32(sums[0], sums[1]);
}

COLI_INLINE void int4_lanes(int tokens, ColiStripRow *out, int row, const ColiTile *tile, int64_t record,
                            const void *const *rows) {
  int lane = row % COLI_PANEL_ROWS;
  vi totals[TILE_TOKENS] = {0};
  for (int block = 0; block < 4; block++) {
    int8x16_t codes[8];
    COLI_UNROLL
    for (int i = 0; i < 4; i++) {
      uint8x16_t both = (uint8x16_t)vload(tile->codes[4 * block + i] + lane);
      codes[2 * i] = (int8x16_t)(both & 15);
      codes[2 * i + 1] = (int8x16_t)(both >> 4);
    }
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) {
      const ColiPacked *input = (const ColiPacked *)rows[t] + record;
      vi sum = dot_block(codes, input->codes + 32 * block) - COLI_INT4_ZERO * input->sums[block];
      totals[t] += sum * coli_int4_multiplier(tile, lane, block);
    }
  }
  COLI_UNROLL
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
    int8x16_t weights[8];
    COLI_UNROLL
    for (int i = 0; i < 8; i++) weights[i] = (int8x16_t)((vu)vload(tile->codes[8 * half + i] + lane) ^ 0x80808080u);
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) {
      const ColiPacked *input = (const ColiPacked *)rows[t] + index / 2;
      coli_add_scaled_sum(out[t] + row, dot_block(weights, input->codes + 32 * block),
                          coli_int8_scale(tile, lane, half), input->scales[block]);
    }
  }
}

#include "kernels/matmul/panels_by_lanes.h"
