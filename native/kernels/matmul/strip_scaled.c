// Rows of codes and scales against float32 activations. A few tokens decode the codes in registers; more share a few
// rows that are widened into the cache. Both add a row's terms as strip_float.c does, so all three agree to the bit.
#include "kernels/matmul/codes.h"
#include "kernels/matmul/recode.h"
#include "kernels/matmul/strip.h"

enum { TILE_ROWS = 4, TILE_TOKENS = REGISTERS == 32 ? 4 : 2, WIDENED_VALUES = 1 << 16 };

typedef struct {
  vf sums[TILE_ROWS][TILE_TOKENS], decoders[TILE_ROWS];
  const uint8_t *rows[TILE_ROWS];
} Tile;

// `count` columns from `at`, at most a step.
COLI_INLINE void accumulate(ColiFormat format, int tokens, Tile *tile, const void *const *inputs, int64_t at,
                            int64_t count) {
  vf values[TILE_TOKENS][STEP_VECTORS];
  COLI_UNROLL
  for (int t = 0; t < tokens; t++) {
    COLI_UNROLL
    for (int i = 0; i < STEP_VECTORS; i++) {
      vf input =
          i * LANES < count ? vload_first((const float *)inputs[t] + at + i * LANES, count - i * LANES) : (vf){0};
      values[t][i] = coli_in_code_order(format, input);
    }
  }
  COLI_UNROLL
  for (int r = 0; r < TILE_ROWS; r++) {
    vf weights[STEP_VECTORS];
    coli_decode_step(format, weights, tile->rows[r] + (at >> (coli_code_bits(format) == 4)), tile->decoders[r]);
    COLI_UNROLL
    for (int i = 0; i < STEP_VECTORS; i++) {
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) tile->sums[r][t] = vfma(weights[i], values[t][i], tile->sums[r][t]);
    }
  }
}

#if COLI_ISA_avx512
// Two steps of FP8 at once. Their halves go through memory, from which they widen without a shuffle.
COLI_INLINE void accumulate_fp8_pair(int tokens, Tile *tile, const void *const *inputs, int64_t at) {
  _Alignas(64) uint16_t halves[TILE_ROWS][2 * COLI_CODE_STEP];
  COLI_UNROLL
  for (int r = 0; r < TILE_ROWS; r++) _mm512_store_si512(halves[r], coli_fp8_pair_as_halves(tile->rows[r] + at));
  __asm__("" : "+m"(halves));
  COLI_UNROLL
  for (int i = 0; i < 2 * COLI_CODE_STEP; i += COLI_CODE_STEP) {
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      vf weights = vload_halves(COLI_F16, halves[r] + i) * tile->decoders[r];
      COLI_UNROLL
      for (int t = 0; t < tokens; t++)
        tile->sums[r][t] = vfma(weights, vload((const float *)inputs[t] + at + i), tile->sums[r][t]);
    }
  }
}
#endif

COLI_INLINE void multiply(ColiFormat format, int tokens, ColiStripRow *out, const ColiMatrix *matrix, int64_t first,
                          const void *const *inputs) {
  int64_t columns = matrix->columns, row_bytes = coli_rows_bytes(matrix, 1), scales = coli_scales_offset(matrix);
  int64_t group_columns = format == COLI_SCALED_FP4 ? COLI_FP4_GROUP : matrix->group;
  for (int64_t row = first; row < coli_min(first + COLI_STRIP_ROWS, matrix->rows); row += TILE_ROWS) {
    Tile tile;
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      tile.rows[r] = (const uint8_t *)matrix->data + coli_min(row + r, matrix->rows - 1) * row_bytes;
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) tile.sums[r][t] = (vf){0};
    }
    // The next four rows, in the order that they lie: short rows defeat the hardware's prefetcher.
    uintptr_t ahead = (uintptr_t)tile.rows[0] + (uintptr_t)(TILE_ROWS * row_bytes),
              last = ahead + (uintptr_t)(TILE_ROWS * row_bytes);
    for (int64_t group = 0, at = 0; at < columns; group++) {
      COLI_UNROLL
      for (int r = 0; r < TILE_ROWS; r++)
        tile.decoders[r] =
            coli_decoder(format, coli_group_scale(format, matrix->scale_bytes, tile.rows[r] + scales, group));
      if (format == COLI_SCALED_FP4 && at + COLI_FP4_GROUP <= columns) {
        __builtin_prefetch((const void *)ahead);
        accumulate(format, tokens, &tile, inputs, at, COLI_CODE_STEP);
        accumulate(format, tokens, &tile, inputs, at + COLI_CODE_STEP, COLI_CODE_STEP);
        at += COLI_FP4_GROUP;
        ahead += TILE_ROWS * (COLI_FP4_GROUP / 2 + 1);
        continue;
      }
      int64_t end = coli_min(at + group_columns, columns);
#if COLI_ISA_avx512
      for (; format == COLI_SCALED_FP8 && at + 2 * COLI_CODE_STEP <= end; at += 2 * COLI_CODE_STEP) {
        __builtin_prefetch((const void *)ahead);
        __builtin_prefetch((const void *)(ahead + 64));
        accumulate_fp8_pair(tokens, &tile, inputs, at);
        ahead += TILE_ROWS * 2 * COLI_CODE_STEP;
      }
#endif
      for (; at + COLI_CODE_STEP <= end; at += COLI_CODE_STEP) {
        __builtin_prefetch((const void *)ahead);
        accumulate(format, tokens, &tile, inputs, at, COLI_CODE_STEP);
        ahead += (uintptr_t)(TILE_ROWS * COLI_CODE_STEP * coli_code_bits(format) / 8);
      }
      if (at < end) accumulate(format, tokens, &tile, inputs, at, end - at);
      at = end;
    }
    for (; ahead < last; ahead += 64) __builtin_prefetch((const void *)ahead);
    COLI_UNROLL
    for (int r = 0; r < TILE_ROWS; r++) {
      COLI_UNROLL
      for (int t = 0; t < tokens; t++) out[t][row - first + r] = vsum(coli_in_column_order(format, tile.sums[r][t]));
    }
  }
}

COLI_INLINE void multiply_all(ColiFormat format, ColiStripRow *out, const ColiMatrix *matrix, int64_t row,
                              const ColiTokens *tokens) {
  int t = 0;
  for (; t + TILE_TOKENS <= tokens->count; t += TILE_TOKENS)
    multiply(format, TILE_TOKENS, out + t, matrix, row, tokens->rows + t);
  for (; t < tokens->count; t++) multiply(format, 1, out + t, matrix, row, tokens->rows + t);
}

// Not inlined, so that decode does without its stack.
__attribute__((noinline)) static void multiply_widened(ColiStripRow *out, const ColiMatrix *matrix, int64_t first,
                                                       const ColiTokens *tokens) {
  _Alignas(64) float values[WIDENED_VALUES];
  int64_t rows = coli_min(COLI_STRIP_ROWS, matrix->rows - first),
          most = WIDENED_VALUES / matrix->columns / TILE_ROWS * TILE_ROWS;
  for (int64_t done = 0; done < rows; done += most) {
    ColiMatrix widened = {
        .format = COLI_F32, .rows = coli_min(most, rows - done), .columns = matrix->columns, .data = values};
    for (int64_t r = 0; r < widened.rows; r++)
      coli_decode_row(values + r * matrix->columns, matrix, first + done + r, 0, matrix->columns);
    coli_strip_float((ColiStripRow *)(out[0] + done), &widened, 0, tokens);
  }
}

// Measured: how many tokens it takes to repay the widening. AVX-512 decodes all but FP8 almost for free.
static int few_tokens(ColiFormat format) { return LANES < 16 ? 8 : format == COLI_SCALED_FP8 ? 20 : 64; }

void coli_strip_scaled(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens) {
  if (tokens->count > few_tokens(matrix->format) && TILE_ROWS * matrix->columns <= WIDENED_VALUES) {
    multiply_widened(out, matrix, row, tokens);
    return;
  }
  switch (matrix->format) {
  case COLI_SCALED_FP8: multiply_all(COLI_SCALED_FP8, out, matrix, row, tokens); break;
  case COLI_SCALED_FP4: multiply_all(COLI_SCALED_FP4, out, matrix, row, tokens); break;
  case COLI_SCALED_INT8: multiply_all(COLI_SCALED_INT8, out, matrix, row, tokens); break;
  default: multiply_all(COLI_SCALED_INT4, out, matrix, row, tokens); break;
  }
}
