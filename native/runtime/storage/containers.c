// Colibrì's containers: codes in a flat tensor and float32 scales in another. Only their sizes tell the format.
#include "runtime/storage/scaled.h"

enum { WHOLE_ROW = 1 << 30, FP8_BLOCK = 128 };
// The usual one comes first, since a narrow matrix can fit several.
static const int64_t group_sizes[] = {WHOLE_ROW, 64, 16, 32, 48, 96, 128, 192, 256};

static bool check_scale_type(const ColiTensor *scales, ColiError *error) {
  return coli_dtype_is(scales, "F32") ||
         coli_fail(error, COLI_ERROR_FORMAT, "%s: scale tensor %s has dtype %.20s, but must be F32.",
                   scales->file->path, scales->name, scales->dtype);
}

static bool refuse_format(const ColiTensor *tensor, const char *format, ColiError *error) {
  return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                   "%s: tensor %s is stored as %.40s, which is not implemented. Use an int4 or int8 container, or the "
                   "published checkpoint.",
                   tensor->file->path, tensor->name, format);
}

static bool refuse_sizes(const ColiSource *source, const ColiShape *shape, ColiError *error) {
  const ColiTensor *tensor = source->tensor, *scales = source->scales.tensor;
  return coli_fail(error, COLI_ERROR_FORMAT,
                   "%s: tensor %s has %lld bytes and scale tensor %s has %lld values, which fits no format for the "
                   "shape %s that config.json implies. Use the config that came with these weights.",
                   tensor->file->path, tensor->name, (long long)tensor->bytes, scales->name,
                   (long long)(scales->bytes / 4), coli_shape_text(shape).text);
}

static bool stamped(const ColiTensor *tensor, const char *format) {
  return tensor->stamp && strcmp(tensor->stamp, format) == 0;
}

static bool check_stamp_is_known(const ColiTensor *tensor, ColiError *error) {
  return !tensor->stamp || stamped(tensor, "int8-row") || stamped(tensor, "int4-row") ||
         stamped(tensor, "int4-grouped") || stamped(tensor, "fp8-e4m3-b128") ||
         refuse_format(tensor, tensor->stamp, error);
}

static bool check_stamp_agrees(const ColiSource *source, ColiError *error) {
  const ColiTensor *tensor = source->tensor;
  ColiFormat format = source->stored.format;
  bool by_row = coli_row_groups(&source->stored) == 1;
  // One group to a row is both of the int4 formats.
  bool agrees = format == COLI_SCALED_INT4  ? stamped(tensor, "int4-grouped") || (by_row && stamped(tensor, "int4-row"))
                : format == COLI_SCALED_FP8 ? stamped(tensor, "fp8-e4m3-b128")
                                            : by_row && stamped(tensor, "int8-row");
  return !tensor->stamp || agrees ||
         coli_fail(error, COLI_ERROR_FORMAT,
                   "%s: colibri.fmt calls tensor %s %s, which its size and scales contradict. Download it again.",
                   tensor->file->path, tensor->name, tensor->stamp);
}

static int64_t scale_count(int64_t rows, int64_t columns, int64_t group) {
  return coli_size_mul(rows, coli_ceil_div(columns, group));
}

bool coli_container_describe(ColiSource *source, const ColiShape *shape, ColiError *error) {
  const ColiTensor *tensor = source->tensor;
  if (!check_stamp_is_known(tensor, error) || !check_scale_type(source->scales.tensor, error)) return false;
  int64_t columns = source->stored.columns, rows = coli_shape_size(shape) / columns,
          scales = source->scales.tensor->bytes / 4, matrix_rows = source->scales.matrix_rows;
  bool bytes = tensor->bytes == rows * columns, nibbles = tensor->bytes == scale_count(rows, columns, 2);
  bool called_fp8 = coli_dtype_is(tensor, "F8_E4M3") || stamped(tensor, "fp8-e4m3-b128");
  if (bytes && (called_fp8 || scales != rows) &&
      scales == scale_count(rows / matrix_rows * coli_ceil_div(matrix_rows, FP8_BLOCK), columns, FP8_BLOCK)) {
    coli_scaled_set(source, COLI_SCALED_FP8, FP8_BLOCK, FP8_BLOCK);
    return check_stamp_agrees(source, error);
  }
  for (int i = 0; (bytes || nibbles) && !coli_dtype_is(tensor, "F8_E4M3") && i < COLI_COUNT(group_sizes); i++) {
    if (scales != scale_count(rows, columns, group_sizes[i])) continue;
    coli_scaled_set(source, bytes ? COLI_SCALED_INT8 : COLI_SCALED_INT4, 1, group_sizes[i]);
    return check_stamp_agrees(source, error);
  }
  if (scales == 1 && tensor->bytes == 98 * scale_count(rows, columns, 256))
    return refuse_format(tensor, "e8-iq3-lattice", error);
  if (scales == scale_count(rows, columns, 64) && tensor->bytes == 24 * scales)
    return refuse_format(tensor, "int3-g64", error);
  if (scales == rows && tensor->bytes == scale_count(rows, columns, 4)) return refuse_format(tensor, "int2-row", error);
  return refuse_sizes(source, shape, error);
}

// Gate and up are [inner, width] and share a format; down is [width, inner]. Scales lie in the same order.
bool coli_merged_describe(ColiSource *source, const ColiCatalog *catalog, ColiError *error) {
  static const ColiFormat layouts[][2] = {
      {COLI_SCALED_INT8, COLI_SCALED_INT8}, {COLI_SCALED_INT4, COLI_SCALED_INT4}, {COLI_SCALED_INT4, COLI_SCALED_INT8}};
  if (!check_stamp_is_known(source->tensor, error) || !check_scale_type(source->scales.tensor, error)) return false;
  bool down = source->part == 2;
  int64_t inner = down ? source->stored.columns : source->stored.rows,
          width = down ? source->stored.rows : source->stored.columns;
  for (int layout = 0; layout < COLI_COUNT(layouts); layout++) {
    const ColiFormat *formats = layouts[layout];
    int64_t gate_bytes = coli_size_mul(inner, coli_code_bytes(formats[0], width));
    if (source->tensor->bytes != 2 * gate_bytes + coli_size_mul(width, coli_code_bytes(formats[1], inner))) continue;
    for (int i = 0; i < COLI_COUNT(group_sizes); i++) {
      // Only the mixed layout has two group sizes, and their counts can't be told apart.
      int64_t group = group_sizes[i], gate_scales = scale_count(inner, width, group);
      int64_t down_group = formats[0] == formats[1] ? group : catalog->down_group ? catalog->down_group : WHOLE_ROW;
      if (source->scales.tensor->bytes / 4 != 2 * gate_scales + scale_count(width, inner, down_group)) continue;
      coli_scaled_set(source, formats[down], 1, down ? down_group : group);
      source->offset = source->part * gate_bytes;
      source->scales.first = source->part * gate_scales;
      return formats[0] != formats[1] || check_stamp_agrees(source, error);
    }
  }
  return refuse_sizes(source, &(ColiShape){3, {3, inner, width}}, error);
}
