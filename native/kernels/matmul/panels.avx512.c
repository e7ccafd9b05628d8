// A cache line of a tile is one register: 16 rows by 4 bytes. vpdpbusd multiplies its unsigned codes by four
// broadcast activations, and the zero point comes back out through the activations' sums.
#include "kernels/matmul/bytes.h"
#include "kernels/matmul/strip.h"
#include "kernels/matmul/tile.h"

enum { PANELS = COLI_STRIP_ROWS / COLI_PANEL_ROWS, TILE_TOKENS = 6, FEW_TOKENS = 4 };

COLI_INLINE vi four_inputs(const ColiPacked *packed, int column) {
  int32_t word;
  memcpy(&word, packed->codes + column, sizeof word);
  return (vi)_mm512_set1_epi32(word);
}

COLI_INLINE vi line(const ColiTile *tile, int index) { return (vi)vload(tile->codes[index]); }

// A short strip repeats its last panel, so that the register tiles keep one shape.
COLI_INLINE const ColiTile *tile_at(ColiPanels weights, int panel, int64_t tile) {
  return weights.tiles + coli_min(panel, weights.panels - 1) * weights.tiles_per_panel + tile;
}

// Byte weights with zero point 128, under one scale: `blocks` blocks from `block` of the tokens' record `record`.
typedef struct {
  const void *lines[PANELS];
  vf scales[PANELS];
  int64_t record;
  int block;
} ByteGroup;

COLI_INLINE void multiply_bytes(int tokens, int blocks, ColiStripRow *out, const ByteGroup *group,
                                const void *const *rows) {
  const ColiPacked *inputs[TILE_TOKENS];
  vi sums[PANELS][TILE_TOKENS];
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    inputs[t] = (const ColiPacked *)rows[t] + group->record;
    int32_t total = 0;
    COLI_UNROLL
    for (int b = 0; b < blocks; b++) total += inputs[t]->sums[group->block + b];
    COLI_UNROLL
    for (int p = 0; p < PANELS; p++) sums[p][t] = (vi)_mm512_set1_epi32(-COLI_INT8_ZERO * total);
  }
#pragma GCC unroll 2
  for (int step = 0; step < 8 * blocks; step++) {
    vi codes[PANELS];
    COLI_UNROLL
    for (int p = 0; p < PANELS; p++) codes[p] = (vi)vload((const char *)group->lines[p] + 64 * step);
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) {
      vi four = four_inputs(inputs[t], 32 * group->block + 4 * step);
      COLI_UNROLL
      for (int p = 0; p < PANELS; p++) sums[p][t] = vdot(sums[p][t], codes[p], four);
    }
  }
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    float input_scale = inputs[t]->scales[group->block];
    COLI_UNROLL
    for (int p = 0; p < PANELS; p++) coli_add_scaled_sum(out[t] + 16 * p, sums[p][t], group->scales[p], input_scale);
  }
}

COLI_INLINE void multiply_bytes_for_all(int blocks, ColiStripRow *out, const ByteGroup *group,
                                        const ColiTokens *tokens) {
  int t = 0;
  for (; t + TILE_TOKENS <= tokens->count; t += TILE_TOKENS)
    multiply_bytes(TILE_TOKENS, blocks, out + t, group, tokens->rows + t);
  switch (tokens->count - t) {
  case 5: multiply_bytes(5, blocks, out + t, group, tokens->rows + t); break;
  case 4: multiply_bytes(4, blocks, out + t, group, tokens->rows + t); break;
  case 3: multiply_bytes(3, blocks, out + t, group, tokens->rows + t); break;
  case 2: multiply_bytes(2, blocks, out + t, group, tokens->rows + t); break;
  case 1: multiply_bytes(1, blocks, out + t, group, tokens->rows + t); break;
  }
}

void coli_panels_int8(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) {
  for (int64_t block = 0; block < 2 * weights.tiles_per_panel; block++) {
    ByteGroup group;
    int half = (int)(block % 2);
    group.record = block / 4;
    group.block = (int)(block % 4);
    COLI_UNROLL
    for (int p = 0; p < PANELS; p++) {
      const ColiTile *tile = tile_at(weights, p, block / 2);
      group.lines[p] = tile->codes[8 * half];
      group.scales[p] = coli_int8_scale(tile, 0, half);
      COLI_UNROLL
      for (int i = 0; i < 9; i++)
        coli_prefetch_line(tile, coli_tiles_to_next(block / 2, weights.tiles_per_panel), 8 * half + i);
    }
    multiply_bytes_for_all(1, out, &group, tokens);
  }
}

// byte = (code - 7) x multiplier + 128. Every result fits a byte, so 16-bit arithmetic can do two at a time.
COLI_INLINE void widen(vi bytes[32], const ColiTile *tile, int64_t ahead) {
  COLI_UNROLL
  for (int block = 0; block < 4; block++) {
    __m512i low_halves = _mm512_set4_epi32(0x0d0c0d0c, 0x09080908, 0x05040504, 0x01000100);
    __m512i multiplier = _mm512_shuffle_epi8((__m512i)coli_int4_multiplier(tile, 0, block), low_halves);
    __m512i offset = _mm512_add_epi16(_mm512_mullo_epi16(multiplier, _mm512_set1_epi16(-COLI_INT4_ZERO * 0x0101)),
                                      _mm512_set1_epi8(-COLI_INT8_ZERO));
    COLI_UNROLL
    for (int i = 8 * block; i < 8 * block + 8; i++) {
      vi codes = line(tile, i / 2) >> (i % 2 * 4) & 0x0f0f0f0f;
      bytes[i] = (vi)_mm512_add_epi16(_mm512_mullo_epi16((__m512i)codes, multiplier), offset);
      if (i % 2) coli_prefetch_line(tile, ahead, i / 2);
    }
  }
  coli_prefetch_line(tile, ahead, 16);
}

// Prefill: four tiles are widened once, into the L1 cache, for all the tokens.
static void int4_widened(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) {
  vi bytes[PANELS][32];
  for (int64_t record = 0; record < weights.tiles_per_panel; record++) {
    ByteGroup group;
    group.record = record;
    group.block = 0;
    for (int p = 0; p < PANELS; p++) {
      widen(bytes[p], tile_at(weights, p, record), coli_tiles_to_next(record, weights.tiles_per_panel));
      group.lines[p] = bytes[p];
      group.scales[p] = coli_int4_scale(tile_at(weights, p, record), 0);
    }
    multiply_bytes_for_all(4, out, &group, tokens);
  }
}

// Decode: straight from the nibbles. The high ones stay in place, 16 times too large, until their sum is shifted.
COLI_INLINE void int4_direct(int tokens, ColiStripRow *out, ColiPanels weights, const void *const *rows) {
  for (int64_t record = 0; record < weights.tiles_per_panel; record++) {
    int64_t ahead = coli_tiles_to_next(record, weights.tiles_per_panel);
    for (int p = 0; p < weights.panels; p++) {
      const ColiTile *tile = tile_at(weights, p, record);
      vi totals[FEW_TOKENS] = {0};
      coli_prefetch_line(tile, ahead, 16);
      COLI_UNROLL
      for (int block = 0; block < 4; block++) {
        vi low[FEW_TOKENS], high[FEW_TOKENS] = {0};
        COLI_UNROLL
        for (int t = 0; t < tokens; t++)
          low[t] = (vi)_mm512_set1_epi32(-COLI_INT4_ZERO * ((const ColiPacked *)rows[t])[record].sums[block]);
        COLI_UNROLL
        for (int i = 4 * block; i < 4 * block + 4; i++) {
          vi codes = line(tile, i);
          coli_prefetch_line(tile, ahead, i);
          COLI_UNROLL
          for (int t = 0; t < tokens; t++) {
            const ColiPacked *input = (const ColiPacked *)rows[t] + record;
            low[t] = vdot(low[t], codes & 0x0f0f0f0f, four_inputs(input, 8 * i));
            high[t] = vdot(high[t], codes & ~0x0f0f0f0f, four_inputs(input, 8 * i + 4));
          }
        }
        COLI_UNROLL
        for (int t = 0; t < tokens; t++) totals[t] += (low[t] + (high[t] >> 4)) * coli_int4_multiplier(tile, 0, block);
      }
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) {
        coli_add_scaled_sum(out[t] + 16 * p, totals[t], coli_int4_scale(tile, 0),
                            ((const ColiPacked *)rows[t])[record].scales[0]);
      }
    }
  }
}

void coli_panels_int4(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) {
  switch (tokens->count) {
  case 1: int4_direct(1, out, weights, tokens->rows); break;
  case 2: int4_direct(2, out, weights, tokens->rows); break;
  case 3: int4_direct(3, out, weights, tokens->rows); break;
  case 4: int4_direct(4, out, weights, tokens->rows); break;
  default: int4_widened(out, weights, tokens); break;
  }
}
