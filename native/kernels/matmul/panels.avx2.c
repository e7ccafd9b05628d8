// Half a line of a tile is one register: 8 rows by 4 bytes. vpmaddubsw gives 16-bit sums of pairs.
#include "kernels/matmul/strip.h"
#include "kernels/matmul/tile.h"

enum { TILE_TOKENS = 4 };

COLI_INLINE __m256i four_inputs(const ColiPacked *packed, int column) {
  int32_t word;
  memcpy(&word, packed->codes + column, sizeof word);
  return _mm256_set1_epi32(word);
}

// Keeps GCC from reordering a chain of sums into a tree, whose terms would not fit the registers.
COLI_INLINE __m256i in_order(__m256i sum) {
  __asm__("" : "+x"(sum));
  return sum;
}

// A block's products fit 16 bits, so it is widened once, and the widening applies its multiplier for free.
COLI_INLINE void int4_lanes(int tokens, ColiStripRow *out, int row, const ColiTile *tile, int64_t record,
                            const void *const *rows) {
  int lane = row % COLI_PANEL_ROWS;
  vi totals[TILE_TOKENS] = {0};
  for (int block = 0; block < 4; block++) {
    __m256i pairs[TILE_TOKENS];
    COLI_UNROLL
    for (int t = 0; t < tokens; t++)
      pairs[t] = _mm256_set1_epi32((uint16_t)(-COLI_INT4_ZERO * ((const ColiPacked *)rows[t])[record].sums[block]));
    COLI_UNROLL
    for (int i = 0; i < 8; i++) {
      __m256i codes = (__m256i)((vi)vload(tile->codes[4 * block + i / 2] + lane) >> (i % 2 * 4) & 0x0f0f0f0f);
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) {
        __m256i four = four_inputs((const ColiPacked *)rows[t] + record, 32 * block + 4 * i);
        pairs[t] = in_order(_mm256_add_epi16(pairs[t], _mm256_maddubs_epi16(codes, four)));
      }
    }
    vu multiplier = (vu)coli_int4_multiplier(tile, lane, block);
    multiplier = multiplier << 16 | (multiplier & 0xffff);
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) totals[t] += (vi)_mm256_madd_epi16(pairs[t], (__m256i)multiplier);
  }
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    coli_add_scaled_sum(out[t] + row, totals[t], coli_int4_scale(tile, lane),
                        ((const ColiPacked *)rows[t])[record].scales[0]);
  }
}

// Full unsigned bytes would overflow the pairs, so the weights' signs move to the activations.
COLI_INLINE void int8_lanes(int tokens, ColiStripRow *out, int row, const ColiTile *tile, int64_t index,
                            const void *const *rows) {
  int lane = row % COLI_PANEL_ROWS;
  for (int half = 0; half < 2; half++) {
    int block = (int)(index % 2) * 2 + half;
    __m256i sums[TILE_TOKENS] = {0};
    COLI_UNROLL
    for (int i = 0; i < 8; i++) {
      __m256i weights = (__m256i)((vu)vload(tile->codes[8 * half + i] + lane) ^ 0x80808080u),
              sizes = _mm256_abs_epi8(weights);
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) {
        __m256i four =
            _mm256_sign_epi8(four_inputs((const ColiPacked *)rows[t] + index / 2, 32 * block + 4 * i), weights);
        sums[t] = in_order(
            _mm256_add_epi32(sums[t], _mm256_madd_epi16(_mm256_maddubs_epi16(sizes, four), _mm256_set1_epi16(1))));
      }
    }
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) {
      coli_add_scaled_sum(out[t] + row, (vi)sums[t], coli_int8_scale(tile, lane, half),
                          ((const ColiPacked *)rows[t])[index / 2].scales[block]);
    }
  }
}

#include "kernels/matmul/panels_by_lanes.h"
