// Quantises with a row in each lane. Each scale is the best of a few by squared error, which brings 4.25 bits a
// weight under the error of plain rounding at 4.5. No fused multiply-add, so that instruction sets agree.
#include "kernels/matmul/recode.h"

#include <math.h>

#include "kernels/matmul/codes.h"
#include "kernels/matmul/tile.h"

COLI_INLINE void decode_scaled(ColiFormat format, float *out, const ColiMatrix *matrix, int64_t row, int64_t first,
                               int64_t end) {
  const uint8_t *codes = (const uint8_t *)matrix->data + coli_rows_bytes(matrix, row),
                *scales = codes + coli_scales_offset(matrix);
  for (int64_t group = first / matrix->group, at = first / COLI_CODE_STEP * COLI_CODE_STEP; at < end; group++) {
    vf decoder = coli_decoder(format, coli_group_scale(format, matrix->scale_bytes, scales, group));
    for (int64_t stop = coli_min(end, (group + 1) * matrix->group); at < stop; at += COLI_CODE_STEP) {
      vf values[STEP_VECTORS];
      coli_decode_step(format, values, codes + (at >> (coli_code_bits(format) == 4)), decoder);
      values[0] = coli_in_column_order(format, values[0]);
      if (at >= first && at + COLI_CODE_STEP <= end) {
        COLI_UNROLL
        for (int i = 0; i < STEP_VECTORS; i++) vstore(out + (at - first) + i * LANES, values[i]);
        continue;
      }
      float edge[COLI_CODE_STEP];
      COLI_UNROLL
      for (int i = 0; i < STEP_VECTORS; i++) vstore(edge + i * LANES, values[i]);
      for (int64_t i = coli_max(at, first); i < coli_min(at + COLI_CODE_STEP, end); i++) out[i - first] = edge[i - at];
    }
  }
}

void coli_decode_row(float *out, const ColiMatrix *matrix, int64_t row, int64_t column, int64_t count) {
  switch (matrix->format) {
  case COLI_SCALED_FP8: decode_scaled(COLI_SCALED_FP8, out, matrix, row, column, column + count); return;
  case COLI_SCALED_FP4: decode_scaled(COLI_SCALED_FP4, out, matrix, row, column, column + count); return;
  case COLI_SCALED_INT8: decode_scaled(COLI_SCALED_INT8, out, matrix, row, column, column + count); return;
  case COLI_SCALED_INT4: decode_scaled(COLI_SCALED_INT4, out, matrix, row, column, column + count); return;
  default: break;
  }
  if (!coli_is_tiled(matrix->format)) {
    for (int64_t i = 0; i < count; i += LANES) {
      vstore_first(out + i, vload_as(matrix->format, matrix->data, row * matrix->columns + column + i, count - i),
                   count - i);
    }
    return;
  }
  const ColiTile *panel = (const ColiTile *)matrix->data + row / COLI_PANEL_ROWS * coli_panel_tiles(matrix);
  int lane = (int)(row % COLI_PANEL_ROWS), width = (int)coli_tile_columns(matrix->format);
  for (int at = (int)column; at < column + count; at++) {
    *out++ = coli_tile_column(matrix->format, panel + at / width, lane / LANES * LANES, at % width)[lane % LANES];
  }
}

COLI_INLINE vf inverse_of(vf step) { return vselect(vabs(step) > 1e-35f, 1.0f / step, (vf){0}); }
COLI_INLINE vf level(vf weight, vf inverse, float low, float high) {
  return vround(vclamp(weight * inverse, low, high));
}

COLI_INLINE vf block_error(const vf weights[32], vf step, float low, float high) {
  vf inverse = inverse_of(step), error = {0};
  for (int i = 0; i < 32; i++) {
    vf miss = level(weights[i], inverse, low, high) * step - weights[i];
    error += miss * miss;
  }
  return error;
}

// The value of the largest size, with its sign. A NaN wins, so that it ends up in the scale.
COLI_INLINE vf extreme(const vf *values, int count) {
  vf found = {0};
  for (int i = 0; i < count; i++) found = vselect((vi)vabs(values[i]) > (vi)vabs(found), values[i], found);
  return found;
}

typedef struct {
  vf scale, multipliers[4], error;
} Int4Choice;

// A block's extreme should land on level 8, the one with no negative twin; the multiplier's sign sees to that.
static Int4Choice try_int4_scale(const vf weights[128], const vf extremes[4], vf scale) {
  Int4Choice choice = {.scale = scale};
  for (int block = 0; block < 4; block++) {
    vf nearest = level(extremes[block], inverse_of(scale * 8), -16, 15), least = vsplat(INFINITY);
    for (int nudge = -1; nudge <= 1; nudge++) {
      vf multiplier = vclamp(nearest + (float)nudge, -16, 15),
         error = block_error(weights + 32 * block, multiplier * scale, -7, 8);
      choice.multipliers[block] = vselect(error < least, multiplier, choice.multipliers[block]);
      least = vmin(error, least);
    }
    choice.error += least;
  }
  return choice;
}

static void quantise_int4(ColiTile *tile, int lane, const vf weights[128]) {
  vf extremes[4];
  for (int block = 0; block < 4; block++) extremes[block] = extreme(weights + 32 * block, 32);
  vf largest = extreme(extremes, 4);
  vu below = (vu)vabs(largest / vselect(largest < 0, vsplat(8 * 16), vsplat(8 * 15))) & 0x7ff80000u;
  Int4Choice low = try_int4_scale(weights, extremes, (vf)below),
             high = try_int4_scale(weights, extremes, (vf)(below + 0x80000));
  vi higher = high.error < low.error;
  vf scale = vselect(higher, high.scale, low.scale);
  vu head = (vu)scale << 1;
  for (int block = 0; block < 4; block++) {
    vf multiplier = vselect(higher, high.multipliers[block], low.multipliers[block]),
       inverse = inverse_of(multiplier * scale);
    head |= ((vu)vnearest(multiplier) & 31) << (5 * block);
    for (int line = 4 * block; line < 4 * block + 4; line++) {
      vu codes = {0};
      COLI_UNROLL
      for (int i = 0; i < 8; i++)
        codes |= ((vu)vnearest(level(weights[8 * line + i], inverse, -7, 8) + COLI_INT4_ZERO) & 15)
                 << (8 * (i % 4) + (i & 4));
      vstore(tile->codes[line] + lane, (vf)codes);
    }
  }
  vstore(tile->head + lane, (vf)head);
}

static void quantise_int8(ColiTile *tile, int lane, const vf weights[64]) {
  vu head = {0};
  for (int block = 0; block < 2; block++) {
    vu below = (vu)vabs(extreme(weights + 32 * block, 32) / 127) & 0x7fff0000u;
    vf scale = (vf)below, least = block_error(weights + 32 * block, scale, -127, 127);
    for (uint32_t ulps = 1; ulps < 8; ulps++) {
      vf candidate = (vf)(below + (ulps << 16)), error = block_error(weights + 32 * block, candidate, -127, 127);
      scale = vselect(error < least, candidate, scale);
      least = vmin(error, least);
    }
    head |= (vu)scale >> (block ? 0 : 16);
    vf inverse = inverse_of(scale);
    for (int line = 8 * block; line < 8 * block + 8; line++) {
      vu codes = {0};
      COLI_UNROLL
      for (int i = 0; i < 4; i++)
        codes |= ((vu)vnearest(level(weights[4 * line + i], inverse, -127, 127) + COLI_INT8_ZERO) & 255) << (8 * i);
      vstore(tile->codes[line] + lane, (vf)codes);
    }
  }
  vstore(tile->head + lane, (vf)head);
}

static void quantise_lanes(const ColiMatrix *to, const ColiMatrix *from, int64_t row) {
  int64_t width = coli_tile_columns(to->format);
  ColiTile *tile = (ColiTile *)to->data + row / COLI_PANEL_ROWS * coli_panel_tiles(to);
  for (int64_t column = 0; column < from->columns; column += width, tile++) {
    int64_t count = coli_min(width, from->columns - column), rows = coli_min(LANES, from->rows - row);
    union {
      vf columns[COLI_INT4_TILE_COLUMNS];
      float values[COLI_INT4_TILE_COLUMNS][LANES];
    } weights;
    if (count < width || rows < LANES) memset(&weights, 0, sizeof weights);
    for (int r = 0; r < rows; r++) {
      float values[COLI_INT4_TILE_COLUMNS];
      coli_decode_row(values, from, row + r, column, count);
      for (int i = 0; i < count; i++) weights.values[i][r] = values[i];
    }
    (to->format == COLI_INT4 ? quantise_int4 : quantise_int8)(tile, (int)(row % COLI_PANEL_ROWS), weights.columns);
  }
}

void coli_recode(const ColiMatrix *to, const ColiMatrix *from) {
  if (coli_is_tiled(to->format)) {
    for (int64_t row = 0; row < coli_round_up(from->rows, COLI_PANEL_ROWS); row += LANES) quantise_lanes(to, from, row);
  } else {
    for (int64_t row = 0; row < from->rows; row++)
      coli_decode_row((float *)to->data + row * to->columns, from, row, 0, from->columns);
  }
}
