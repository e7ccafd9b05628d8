#include "kernels/matmul/blend.h"

#include "kernels/matmul/recode.h"
#include "kernels/simd.h"

// Rows go by in runs that stay in the cache while their columns are swept.
enum { TILE_TOKENS = 6, TILE_VECTORS = REGISTERS / 8, TILE_WIDTH = TILE_VECTORS * LANES, RUN_ROWS = 32 };

COLI_INLINE void blend_tile(ColiFormat format, int tokens, int vectors, const ColiBlend *blend,
                            const ColiMatrix *matrix, int64_t first_row, int64_t token, int64_t column, int64_t width) {
  float *out = blend->out + token * blend->out_stride + column;
  const float *weights = blend->weights + token * blend->weights_stride;
  vf sums[TILE_TOKENS][TILE_VECTORS];
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) sums[t][j] = vload_first(out + t * blend->out_stride + j * LANES, width);
  }
  for (int64_t row = first_row; row < coli_min(first_row + RUN_ROWS, matrix->rows); row++) {
    vf values[TILE_VECTORS];
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) {
      int64_t at = row * matrix->columns + column + j * LANES;
      values[j] = vload_as(format, matrix->data, at, width);
      if (tokens == 1)
        __builtin_prefetch((const void *)((uintptr_t)matrix->data +
                                          (uintptr_t)((at + RUN_ROWS * matrix->columns) * coli_float_bytes(format))),
                           0, 2);
    }
    COLI_UNROLL
    for (int t = 0; t < tokens; t++) {
      COLI_UNROLL
      for (int j = 0; j < vectors; j++)
        sums[t][j] = vfma(vsplat(weights[t * blend->weights_stride + row]), values[j], sums[t][j]);
    }
  }
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) vstore_first(out + t * blend->out_stride + j * LANES, sums[t][j], width);
  }
}

COLI_INLINE void blend_tokens(ColiFormat format, int tokens, const ColiBlend *blend, const ColiMatrix *matrix,
                              int64_t row, int64_t token) {
  int64_t column = 0;
  for (; column + TILE_WIDTH <= blend->columns; column += TILE_WIDTH)
    blend_tile(format, tokens, TILE_VECTORS, blend, matrix, row, token, column, LANES);
  for (; column < blend->columns; column += LANES)
    blend_tile(format, tokens, 1, blend, matrix, row, token, column, blend->columns - column);
}

COLI_INLINE void blend_as(ColiFormat format, const ColiBlend *blend, const ColiMatrix *matrix) {
  for (int64_t row = 0; row < matrix->rows; row += RUN_ROWS) {
    int64_t token = 0;
    for (; token + TILE_TOKENS <= blend->tokens; token += TILE_TOKENS)
      blend_tokens(format, TILE_TOKENS, blend, matrix, row, token);
    for (; token < blend->tokens; token++) blend_tokens(format, 1, blend, matrix, row, token);
  }
}

// Codes are widened a few rows at a time, into the L1 cache.
static void blend_scaled(const ColiBlend *blend, const ColiMatrix *matrix) {
  enum { PIECE_ROWS = 8, PIECE_COLUMNS = 512 };
  _Alignas(64) float values[PIECE_ROWS * PIECE_COLUMNS];
  for (int64_t row = 0; row < matrix->rows; row += PIECE_ROWS) {
    for (int64_t column = 0; column < blend->columns; column += PIECE_COLUMNS) {
      ColiBlend part = *blend;
      part.out += column;
      part.weights += row;
      part.columns = coli_min(PIECE_COLUMNS, blend->columns - column);
      ColiMatrix piece = {.format = COLI_F32,
                          .rows = coli_min(PIECE_ROWS, matrix->rows - row),
                          .columns = part.columns,
                          .data = values};
      for (int64_t r = 0; r < piece.rows; r++)
        coli_decode_row(values + r * piece.columns, matrix, row + r, column, piece.columns);
      coli_blend(part, &piece);
    }
  }
}

void coli_blend(ColiBlend blend, const ColiMatrix *matrix) {
  if (coli_is_scaled(matrix->format)) {
    blend_scaled(&blend, matrix);
    return;
  }
  switch (matrix->format) {
  case COLI_BF16: blend_as(COLI_BF16, &blend, matrix); break;
  case COLI_F16: blend_as(COLI_F16, &blend, matrix); break;
  default: blend_as(COLI_F32, &blend, matrix); break;
  }
}
