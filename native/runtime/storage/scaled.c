#include "runtime/storage/scaled.h"

#include <stdio.h>

#include "runtime/base/half.h"
#include "runtime/base/staging.h"

ColiTensor *coli_scales_find(const ColiCatalog *catalog, const char *name) {
  static const char *const endings[] = {".qs", "_scale_inv", "_scale"};
  char spelt[COLI_NAME_BYTES + 16];
  for (int i = 0; i < COLI_COUNT(endings); i++) {
    snprintf(spelt, sizeof spelt, "%s%s", name, endings[i]);
    ColiTensor *found = coli_catalog_find(catalog, spelt);
    if (found) return found;
  }
  const char *last = strrchr(name, '.');
  if (!last || strcmp(last, ".weight") != 0) return NULL;
  snprintf(spelt, sizeof spelt, "%.*s.scale", (int)(last - name), name);
  return coli_catalog_find(catalog, spelt);
}

// The parts of a table, MODULE.PART.weight, may share the one value of MODULE.weight_scale.
static ColiTensor *find_shared_scale(const ColiCatalog *catalog, const char *name) {
  int length = (int)strlen(name);
  for (int dots = 0; length > 0 && dots < 2;) dots += name[--length] == '.';
  char spelt[COLI_NAME_BYTES + 16];
  snprintf(spelt, sizeof spelt, "%.*s.weight_scale", length, name);
  ColiTensor *found = coli_catalog_find(catalog, spelt);
  return found && coli_shape_size(&found->shape) == 1 ? found : NULL;
}

// Each matrix of a stack has a grid of its own.
static ColiShape grid_of(ColiShape shape, int64_t block_rows, int64_t group) {
  shape.dims[shape.rank - 1] = coli_ceil_div(shape.dims[shape.rank - 1], group);
  if (shape.rank > 1) shape.dims[shape.rank - 2] = coli_ceil_div(shape.dims[shape.rank - 2], block_rows);
  return shape;
}

static bool describe_scale_type(ColiSource *source, bool powers_only, ColiError *error) {
  const ColiTensor *scales = source->scales.tensor;
  if (coli_dtype_is(scales, "F8_E8M0") || coli_dtype_is(scales, "U8")) {
    source->stored.scale_bytes = 1;
    return true;
  }
  return (!powers_only && coli_float_format(scales, &source->scales.format)) ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s: scale tensor %s has dtype %.20s, but must be %sF8_E8M0 or U8.",
                   scales->file->path, scales->name, scales->dtype, powers_only ? "" : "F32, F16, BF16, ");
}

static bool refuse_grid(const ColiSource *source, const ColiShape *shape, const char *blocks, ColiError *error) {
  const ColiTensor *scales = source->scales.tensor;
  return coli_fail(error, COLI_ERROR_FORMAT,
                   "%s: scale tensor %s has shape %s, which does not cover %s in blocks of %s. Download it again.",
                   scales->file->path, scales->name, coli_shape_text(&scales->shape).text, coli_shape_text(shape).text,
                   blocks);
}

static bool describe_fp8(ColiSource *source, const ColiShape *shape, ColiError *error) {
  static const int64_t blocks[][2] = {{128, 128}, {32, 32}, {1, 32}};
  if (!coli_check_shape(source->tensor, shape, error) || !describe_scale_type(source, false, error)) return false;
  if (source->scales.tensor->shape.rank <= 1 && coli_shape_size(&source->scales.tensor->shape) == 1) {
    source->scales.matrix_rows = COLI_SIZE_MAX; // one scale for the whole tensor
    coli_scaled_set(source, COLI_SCALED_FP8, COLI_SIZE_MAX, COLI_SIZE_MAX);
    return true;
  }
  for (int i = 0; i < COLI_COUNT(blocks); i++) {
    ColiShape grid = grid_of(*shape, blocks[i][0], blocks[i][1]);
    if (!coli_same_shape(&source->scales.tensor->shape, &grid)) continue;
    coli_scaled_set(source, COLI_SCALED_FP8, blocks[i][0], blocks[i][1]);
    return true;
  }
  return refuse_grid(source, shape, "128x128, 32x32 or 1x32", error);
}

static bool describe_fp4(ColiSource *source, const ColiShape *shape, ColiError *error) {
  // F4 counts values in its shape, and the byte types count pairs.
  bool counts_values = coli_dtype_is(source->tensor, "F4") && source->stored.columns % 2 == 0;
  ColiShape codes = grid_of(*shape, 1, counts_values ? 1 : 2), grid = grid_of(*shape, 1, COLI_FP4_GROUP);
  if (!describe_scale_type(source, true, error) || !coli_check_shape(source->tensor, &codes, error)) return false;
  if (source->tensor->bytes < coli_shape_size(&codes) / (counts_values ? 2 : 1)) {
    return coli_fail(error, COLI_ERROR_FORMAT, "%s: tensor %s is F4, so its rows need an even length.",
                     source->tensor->file->path, source->tensor->name);
  }
  coli_scaled_set(source, COLI_SCALED_FP4, 1, COLI_FP4_GROUP);
  return coli_same_shape(&source->scales.tensor->shape, &grid) || refuse_grid(source, shape, "1x32", error);
}

bool coli_scaled_describe(ColiSource *source, ColiCatalog *catalog, const char *name, const ColiShape *shape,
                          ColiError *error) {
  const ColiTensor *tensor = source->tensor;
  bool fp8 = coli_dtype_is(tensor, "F8_E4M3");
  if (!fp8 && !coli_dtype_is(tensor, "U8") && !coli_dtype_is(tensor, "I8") && !coli_dtype_is(tensor, "F4")) {
    return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                     "%s: tensor %s has dtype %.20s, which is not implemented. Use an F32, F16, BF16, F8_E4M3 or MXFP4 "
                     "checkpoint.",
                     tensor->file->path, tensor->name, tensor->dtype);
  }
  if (source->stored.columns != shape->dims[shape->rank - 1]) {
    return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                     "%s: tensor %s holds a convolution's filters as %.20s, which is not implemented. Use a checkpoint "
                     "that has it in F32, F16 or BF16.",
                     tensor->file->path, tensor->name, tensor->dtype);
  }
  ColiTensor *scales = coli_scales_find(catalog, name);
  if (!scales && fp8) scales = find_shared_scale(catalog, name);
  if (!scales) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: tensor %s has dtype %s, but its scale tensor is missing. Check that every shard is there.",
                     tensor->file->path, tensor->name, tensor->dtype);
  }
  scales->claimed = true;
  source->scales = (ColiScales){.tensor = scales, .matrix_rows = shape->rank > 1 ? shape->dims[shape->rank - 2] : 1};
  source->stored.scale_bytes = sizeof(float);
  if (strcmp(scales->name + strlen(scales->name) - 3, ".qs") == 0) return coli_container_describe(source, shape, error);
  return fp8 ? describe_fp8(source, shape, error) : describe_fp4(source, shape, error);
}

static int64_t file_scale_bytes(const ColiSource *source) {
  return source->stored.scale_bytes == 1 ? 1 : coli_float_bytes(source->scales.format);
}

// Where the scales of the source's row begin in their file.
static int64_t scales_at(const ColiSource *source, int64_t row) {
  const ColiScales *scales = &source->scales;
  int64_t stored = source->rows.first + row * source->rows.step;
  int64_t line = stored / scales->matrix_rows * coli_ceil_div(scales->matrix_rows, scales->block_rows) +
                 stored % scales->matrix_rows / scales->block_rows;
  return scales->tensor->offset + (scales->first + line * coli_row_groups(&source->stored)) * file_scale_bytes(source);
}

static int64_t scales_end(const ColiSource *source, int64_t row) {
  return scales_at(source, row) + coli_row_groups(&source->stored) * file_scale_bytes(source);
}

static void copy_scales(const ColiSource *source, char *to, const char *from, int64_t groups) {
  if (file_scale_bytes(source) == source->stored.scale_bytes) {
    memcpy(to, from, (size_t)(groups * source->stored.scale_bytes));
    return;
  }
  for (int64_t i = 0; i < groups; i++) {
    uint16_t half;
    memcpy(&half, from + 2 * i, sizeof half);
    float scale = source->scales.format == COLI_F16 ? coli_from_f16(half) : coli_from_bf16(half);
    memcpy(to + 4 * i, &scale, sizeof scale);
  }
}

static void to_offset_order(ColiNibbles nibbles, uint8_t *codes, int64_t columns) {
  if (nibbles == COLI_NIBBLES_SIGNED) {
    for (int64_t at = 0; at < columns; at += 32, codes += 16) { // rows in memory are padded to 32 columns
      for (int i = 0; i < 16; i++) codes[i] ^= 0x88;
    }
  }
  for (int64_t at = 0; nibbles == COLI_NIBBLES_PLANAR && at + 64 <= columns; at += 64, codes += 32) {
    uint16_t pairs[16];
    memcpy(pairs, codes, sizeof pairs);
    for (int i = 0; i < 16; i++) codes[i] = (uint8_t)((pairs[i] & 15) | (pairs[i] >> 4 & 0xf0));
    for (int i = 0; i < 16; i++) codes[16 + i] = (uint8_t)((pairs[i] >> 4 & 15) | (pairs[i] >> 8 & 0xf0));
  }
}

bool coli_scaled_arrange(const ColiLoader *loader, const ColiSource *source, char *rows, int64_t row, int64_t count,
                         ColiError *error) {
  const ColiMatrix *matrix = &source->stored;
  int64_t start = scales_at(source, row), bytes = scales_end(source, row + count - 1) - start;
  COLI_STAGING(scales, bytes, error);
  bool ok = scales && coli_loader_read(loader, source->scales.tensor->file, scales, start, bytes, error);
  int64_t code_bytes = coli_code_bytes(matrix->format, matrix->columns), row_bytes = coli_rows_bytes(matrix, 1),
          padded = coli_scales_offset(matrix), groups = coli_row_groups(matrix);
  const char *codes = rows + count * (row_bytes - code_bytes);
  for (int64_t i = 0; ok && i < count; i++, rows += row_bytes, codes += code_bytes) {
    memmove(rows, codes, (size_t)code_bytes);
    memset(rows + code_bytes, 0, (size_t)(padded - code_bytes));
    if (matrix->format == COLI_SCALED_INT4) to_offset_order(loader->catalog->nibbles, (uint8_t *)rows, matrix->columns);
    copy_scales(source, rows + padded, scales + (scales_at(source, row + i) - start), groups);
  }
  return ok;
}

void coli_scaled_prefetch(const ColiSource *source) {
  int64_t start = scales_at(source, 0);
  coli_file_advise(source->scales.tensor->file, start, scales_end(source, source->rows.count - 1) - start);
}
