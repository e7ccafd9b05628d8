// A weight matrix in memory: `rows` outputs by `columns` inputs.
//
// Float formats are row-major. The integer formats are cut into panels of 16 rows, and a panel into tiles of 17 cache
// lines. Each line holds one 32-bit word a row, so a vector lane is an output and no kernel sums across lanes.
//
//               int4: 128 columns, 4.25 bits a weight            int8: 64 columns, 8.5 bits a weight
//   head        bits 31-20  scale: a float32's bits 30-19        bits 15-0   bf16 scale of columns 0-31
//               bits 5b+4-5b  signed multiplier of block b       bits 31-16  bf16 scale of columns 32-63
//   codes[j]    byte i, low nibble: column 8j + i                byte i: column 4j + i
//               byte i, high nibble: column 8j + 4 + i
//   weight      (code - 7) x multiplier x scale                  (code - 128) x scale
//
// A block is 32 columns. An int4 code times its multiplier fits a byte, so prefill can widen a tile without loss and
// touch floats once in 128 columns. Rows and columns past the matrix's edge are padding.
//
// The scaled formats keep a published checkpoint's codes, row-major. A row is its codes, padded to 32 columns, and then
// a scale for each `group` columns: a float32, or a byte s that means 2^(s - 127). A weight is code x scale.
//
//   fp8   an e4m3 byte        fp4   an e2m1 nibble, the even column low; groups of 32 under a byte
//   int8  a signed byte       int4  a nibble less 8, the even column low
#pragma once

#include "runtime/base/util.h"

typedef enum {
  COLI_F32,
  COLI_F16,
  COLI_BF16,
  COLI_INT8,
  COLI_INT4,
  COLI_SCALED_FP8,
  COLI_SCALED_FP4,
  COLI_SCALED_INT8,
  COLI_SCALED_INT4
} ColiFormat;

typedef struct {
  ColiFormat format;
  int64_t rows, columns;
  const void *data;
  int32_t group, scale_bytes; // of the scaled formats; `group` is a multiple of COLI_CODE_STEP
  uint64_t address;           // of its copy on a GPU, or 0
} ColiMatrix;

typedef struct {
  uint32_t head[COLI_PANEL_ROWS];
  uint32_t codes[16][COLI_PANEL_ROWS];
} ColiTile;
_Static_assert(sizeof(ColiTile) == COLI_TILE_BYTES, "the planner counts tiles of this size");

enum { COLI_INT4_ZERO = 7, COLI_INT8_ZERO = 128, COLI_CODE_STEP = 16, COLI_FP4_GROUP = 32 };

static inline bool coli_is_tiled(ColiFormat format) { return format == COLI_INT8 || format == COLI_INT4; }
static inline bool coli_is_scaled(ColiFormat format) { return format >= COLI_SCALED_FP8; }
static inline int64_t coli_float_bytes(ColiFormat format) { return format == COLI_F32 ? 4 : 2; }

static inline int64_t coli_tile_columns(ColiFormat format) {
  return format == COLI_INT4 ? COLI_INT4_TILE_COLUMNS : COLI_INT8_TILE_COLUMNS;
}

static inline int64_t coli_panel_tiles(const ColiMatrix *matrix) {
  return coli_ceil_div(matrix->columns, coli_tile_columns(matrix->format));
}

// Of a tiled or scaled format.
static inline int coli_code_bits(ColiFormat format) {
  return format == COLI_INT4 || format == COLI_SCALED_FP4 || format == COLI_SCALED_INT4 ? 4 : 8;
}

static inline int64_t coli_row_groups(const ColiMatrix *matrix) {
  return coli_ceil_div(matrix->columns, matrix->group);
}

static inline int64_t coli_scales_offset(const ColiMatrix *matrix) {
  return coli_round_up(matrix->columns, COLI_FP4_GROUP) * coli_code_bits(matrix->format) / 8;
}

// Bytes of the first `rows` rows, which for the tiled formats come in whole panels.
static inline int64_t coli_rows_bytes(const ColiMatrix *matrix, int64_t rows) {
  if (coli_is_scaled(matrix->format))
    return coli_size_mul(rows, coli_scales_offset(matrix) + coli_row_groups(matrix) * matrix->scale_bytes);
  if (!coli_is_tiled(matrix->format)) return coli_size_mul(rows, matrix->columns * coli_float_bytes(matrix->format));
  return coli_size_mul(coli_ceil_div(rows, COLI_PANEL_ROWS), coli_size_mul(coli_panel_tiles(matrix), COLI_TILE_BYTES));
}

static inline int64_t coli_matrix_bytes(const ColiMatrix *matrix) { return coli_rows_bytes(matrix, matrix->rows); }
