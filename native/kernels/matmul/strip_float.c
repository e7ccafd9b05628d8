// Row-major float weights, read as stored. A register tile is 4 rows by a few tokens; lanes run along the columns.
#include "kernels/matmul/strip.h"
#include "kernels/simd.h"

enum { TILE_ROWS = 4, TILE_TOKENS = REGISTERS == 32 ? 6 : 2 };

COLI_INLINE void accumulate(ColiFormat format, int tokens, vf sums[TILE_ROWS][TILE_TOKENS], const char *const *rows,
                            const void *const *inputs, int64_t at, int64_t count) {
  vf weights[TILE_ROWS];
  COLI_UNROLL
  for (int r = 0; r < TILE_ROWS; r++) weights[r] = vload_as(format, rows[r], at, count);
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    vf input = vload_first((const float *)inputs[t] + at, count);
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) sums[r][t] = vfma(weights[r], input, sums[r][t]);
  }
}

COLI_INLINE void multiply(ColiFormat format, int tokens, ColiStripRow *out, const ColiMatrix *matrix, int64_t first,
                          const void *const *inputs) {
  int64_t columns = matrix->columns, row_bytes = columns * coli_float_bytes(format);
  for (int64_t row = first; row < coli_min(first + COLI_STRIP_ROWS, matrix->rows); row += TILE_ROWS) {
    const char *rows[TILE_ROWS];
    vf sums[TILE_ROWS][TILE_TOKENS];
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      rows[r] = (const char *)matrix->data + coli_min(row + r, matrix->rows - 1) * row_bytes;
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) sums[r][t] = (vf){0};
    }
    int64_t at = 0;
    for (; at + LANES <= columns; at += LANES) {
      // The next four rows, in the order that they lie: short rows defeat the hardware's prefetcher.
      uintptr_t ahead = (uintptr_t)rows[0] + (uintptr_t)(TILE_ROWS * (row_bytes + at * coli_float_bytes(format)));
      COLI_UNROLL
      for (int64_t line = 0; line < TILE_ROWS * LANES * coli_float_bytes(format); line += 64) {
        if (tokens < TILE_TOKENS) __builtin_prefetch((const void *)(ahead + (uintptr_t)line));
      }
      accumulate(format, tokens, sums, rows, inputs, at, LANES);
    }
    if (at < columns) accumulate(format, tokens, sums, rows, inputs, at, columns - at);
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) out[t][row - first + r] = vsum(sums[r][t]);
    }
  }
}

COLI_INLINE void multiply_all(ColiFormat format, ColiStripRow *out, const ColiMatrix *matrix, int64_t row,
                              const ColiTokens *tokens) {
  int t = 0;
  for (; t + TILE_TOKENS <= tokens->count; t += TILE_TOKENS)
    multiply(format, TILE_TOKENS, out + t, matrix, row, tokens->rows + t);
  for (; t + 2 <= tokens->count; t += 2) multiply(format, 2, out + t, matrix, row, tokens->rows + t);
  if (t < tokens->count) multiply(format, 1, out + t, matrix, row, tokens->rows + t);
}

void coli_strip_float(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens) {
  switch (matrix->format) {
  case COLI_BF16: multiply_all(COLI_BF16, out, matrix, row, tokens); break;
  case COLI_F16: multiply_all(COLI_F16, out, matrix, row, tokens); break;
  default: multiply_all(COLI_F32, out, matrix, row, tokens); break;
  }
}
