// Seeded matrices of every format. Codes and padding are random bits, so they hold what no quantiser would write too.
#pragma once

#include <math.h>

#include "runtime/base/half.h"
#include "runtime/storage/matrix.h"

static uint64_t seed;

static uint32_t random_bits(void) { return (uint32_t)((seed = coli_hash(seed, &(uint64_t){1}, 8)) >> 32); }
static float random_value(void) { return (float)(random_bits() >> 8) * 0x1p-23f - 1; }

static uint32_t bits_of(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static float random_scale(float typical) { return typical * (1 + random_value() / 2); }

static void fill_floats(const ColiMatrix *matrix, char *data, float spread) {
  int64_t bytes = coli_float_bytes(matrix->format);
  for (int64_t i = 0; i < matrix->rows * matrix->columns; i++) {
    float value = random_value() * spread;
    uint32_t bits = matrix->format == COLI_F16 ? coli_to_f16(value) : bits_of(value) >> (32 - 8 * bytes);
    memcpy(data + i * bytes, &bits, (size_t)bytes);
  }
}

static void fill_heads(const ColiMatrix *matrix, char *data, float spread) {
  for (int64_t tile = 0; tile < coli_matrix_bytes(matrix); tile += COLI_TILE_BYTES) {
    for (int row = 0; row < COLI_PANEL_ROWS; row++) {
      uint32_t first = bits_of(random_scale(spread / 128)), second = bits_of(random_scale(spread / 128));
      uint32_t head =
          matrix->format == COLI_INT4 ? first >> 19 << 20 | random_bits() >> 12 : first >> 16 | second >> 16 << 16;
      memcpy(data + tile + 4 * row, &head, sizeof head);
    }
  }
}

static void fill_scales(const ColiMatrix *matrix, char *data, float spread) {
  float largest = matrix->format == COLI_SCALED_FP8 ? 448 : matrix->format == COLI_SCALED_INT8 ? 128 : 8;
  for (int64_t row = 0; row < matrix->rows; row++) {
    char *codes = data + coli_rows_bytes(matrix, row), *scales = codes + coli_scales_offset(matrix);
    for (int64_t i = 0; matrix->format == COLI_SCALED_FP8 && i < matrix->columns; i++)
      codes[i] -= (codes[i] & 127) == 127; // a NaN
    for (int64_t group = 0; group < coli_row_groups(matrix); group++) {
      uint32_t scale = bits_of(random_scale(spread / largest)) >> (matrix->scale_bytes == 1 ? 23 : 0);
      memcpy(scales + group * matrix->scale_bytes, &scale, (size_t)matrix->scale_bytes);
    }
  }
}

// The weights keep an input's size.
static void fill_matrix(const ColiMatrix *matrix) {
  char *data = (char *)matrix->data;
  float spread = sqrtf(3 / (float)matrix->columns);
  for (int64_t i = 0, bytes = coli_matrix_bytes(matrix); i < bytes; i++) data[i] = (char)random_bits();
  (coli_is_tiled(matrix->format)    ? fill_heads
   : coli_is_scaled(matrix->format) ? fill_scales
                                    : fill_floats)(matrix, data, spread);
}
