// MXFP4 rows against int8 activations. Twice an e2m1 value is a whole number, so a block's products are exact.
//
//   codes    |  16 bytes: block 0  |  block 1  | ...     low nibbles are the even columns, high ones the odd
//   inputs   | 64 even columns | 64 odd columns |        a record of COLI_INPUT_PAIRS
//   lanes    |  0   1   2   3      |  4 ...              four to a block, under its two scales
#include "kernels/matmul/bytes.h"
#include "kernels/matmul/strip.h"

enum { TILE_ROWS = 4, TILE_TOKENS = REGISTERS == 32 ? 3 : 2, BLOCKS = LANES / 4, ZERO = 12 };

static const uint8_t doubled[16] = {12, 13, 14, 15, 16, 18, 20, 24, 12, 11, 10, 9, 8, 6, 4, 0}; // plus ZERO

typedef struct {
  vf sums[TILE_ROWS][TILE_TOKENS];
  const uint8_t *rows[TILE_ROWS];
  int64_t scales; // where they start in a row
} Tile;

// An e8m0 byte is a float's exponent. The least, 2^-127, reads as zero.
COLI_INLINE vf weight_scales(const uint8_t *bytes, int64_t blocks) {
  uint32_t word = 0;
  memcpy(&word, bytes, (size_t)blocks);
  return (vf)((((vu){0} + word) >> ((vu)vlane_numbers() / 4 * 8) & 255) << 23);
}

COLI_INLINE vf input_scales(const float *scales) {
#if COLI_ISA_avx512
  return _mm512_permutexvar_ps((__m512i)(vlane_numbers() >> 2), _mm512_castps128_ps512(_mm_loadu_ps(scales)));
#else
  return vselect(vlane_numbers() < 4, vsplat(scales[0]), vsplat(scales[BLOCKS - 1]));
#endif
}

// `blocks` blocks from `block`, at most a vector's worth.
COLI_INLINE void accumulate(int tokens, Tile *tile, const void *const *inputs, size_t block, int64_t blocks) {
  vi evens[TILE_TOKENS], odds[TILE_TOKENS], offsets[TILE_TOKENS], zeros = (vi){0} + ZERO * 0x01010101;
  vf scales[TILE_TOKENS];
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    const ColiPacked *input = (const ColiPacked *)inputs[t] + block / 4;
    evens[t] = (vi)vload(input->codes + block % 4 * 16);
    odds[t] = (vi)vload(input->codes + block % 4 * 16 + COLI_PACKED_COLUMNS / 2);
    offsets[t] = -vdot(vdot((vi){0}, zeros, evens[t]), zeros, odds[t]);
    scales[t] = input_scales(input->scales + block % 4);
  }
  COLI_UNROLL
  for (int r = 0; r < TILE_ROWS; r++) {
    vi codes = (vi)vload_first(tile->rows[r] + 16 * block, 4 * blocks);
    vi low = vlook_up(doubled, codes & 0x0f0f0f0f), high = vlook_up(doubled, codes >> 4 & 0x0f0f0f0f);
    vf scale = weight_scales(tile->rows[r] + tile->scales + block, blocks);
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) {
      vi sums = vdot(vdot(offsets[t], low, evens[t]), high, odds[t]);
      tile->sums[r][t] = vfma(vfloat(sums), scale * scales[t], tile->sums[r][t]);
    }
  }
}

COLI_INLINE void multiply(int tokens, ColiStripRow *out, const ColiMatrix *matrix, int64_t first,
                          const void *const *inputs) {
  int64_t row_bytes = coli_rows_bytes(matrix, 1), blocks = coli_ceil_div(matrix->columns, COLI_FP4_GROUP);
  for (int64_t row = first; row < coli_min(first + COLI_STRIP_ROWS, matrix->rows); row += TILE_ROWS) {
    Tile tile;
    tile.scales = 16 * blocks;
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      tile.rows[r] = (const uint8_t *)matrix->data + coli_min(row + r, matrix->rows - 1) * row_bytes;
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) tile.sums[r][t] = (vf){0};
    }
    // The next four rows, in the order that they lie: short rows defeat the hardware's prefetcher.
    uintptr_t ahead = (uintptr_t)tile.rows[0] + (uintptr_t)(TILE_ROWS * row_bytes);
    int64_t block = 0;
    for (; block + BLOCKS <= blocks; block += BLOCKS, ahead += TILE_ROWS * BLOCKS * 17) {
      COLI_UNROLL
      for (uintptr_t line = 0; line <= BLOCKS; line++) __builtin_prefetch((const void *)(ahead + 64 * line));
      accumulate(tokens, &tile, inputs, (size_t)block, BLOCKS);
    }
    if (block < blocks) accumulate(tokens, &tile, inputs, (size_t)block, blocks - block);
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) out[t][row - first + r] = vsum(tile.sums[r][t]) * 0.5f;
    }
  }
}

void coli_strip_fp4(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens) {
  int t = 0;
  for (; t + TILE_TOKENS <= tokens->count; t += TILE_TOKENS)
    multiply(TILE_TOKENS, out + t, matrix, row, tokens->rows + t);
  for (; t < tokens->count; t++) multiply(1, out + t, matrix, row, tokens->rows + t);
}
