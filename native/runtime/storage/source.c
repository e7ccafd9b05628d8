#include "runtime/storage/source.h"

#include <stdio.h>

#include "runtime/storage/scaled.h"
#include "runtime/storage/transposed.h"

static const char *const format_names[] = {"F32", "F16", "BF16", "int8", "int4"};

static void converted_name(char *out, const char *name, ColiRows rows, int64_t columns, ColiFormat format) {
  snprintf(out, COLI_NAME_BYTES + 96, "%s#%lld:%lld:%lldx%lld.%s", name, (long long)rows.first, (long long)rows.step,
           (long long)rows.count, (long long)columns, format_names[format]);
}

void coli_source_converted_name(const ColiSource *source, char name[COLI_NAME_BYTES + 96]) {
  ColiRows rows = source->rows;
  rows.first += source->part;
  converted_name(name, source->tensor->name, rows, source->stored.columns, source->resident);
}

ColiShape coli_tiled_shape(const ColiMatrix *matrix) {
  return (ColiShape){3, {coli_ceil_div(matrix->rows, COLI_PANEL_ROWS), coli_panel_tiles(matrix), COLI_TILE_BYTES}};
}

static const ColiTensor *any_converted(const ColiCatalog *catalog, const char *name) {
  char prefix[COLI_NAME_BYTES + 1];
  snprintf(prefix, sizeof prefix, "%s#", name);
  return coli_catalog_find_prefix(catalog, prefix);
}

static ColiTensor *find_published(const ColiCatalog *catalog, const char *name) {
  ColiTensor *tensor = coli_catalog_find(catalog, name);
  if (tensor) return tensor;
  char packed[COLI_NAME_BYTES + 8];
  snprintf(packed, sizeof packed, "%s_packed", name);
  return coli_catalog_find(catalog, packed);
}

bool coli_source_exists(const ColiCatalog *catalog, const char *name) {
  return find_published(catalog, name) || any_converted(catalog, name);
}

bool coli_check_shape(const ColiTensor *tensor, const ColiShape *shape, ColiError *error) {
  if (coli_same_shape(&tensor->shape, shape)) return true;
  return coli_fail(
      error, COLI_ERROR_FORMAT,
      "%s: tensor %s has shape %s, but config.json implies %s. Use the config that came with these weights.",
      tensor->file->path, tensor->name, coli_shape_text(&tensor->shape).text, coli_shape_text(shape).text);
}

bool coli_float_format(const ColiTensor *tensor, ColiFormat *format) {
  for (ColiFormat candidate = COLI_F32; candidate <= COLI_BF16; candidate++) {
    if (!coli_dtype_is(tensor, format_names[candidate])) continue;
    *format = candidate;
    return true;
  }
  return false;
}

// Codes that are already as narrow as --quant asks stay as they are: rounding them again would only add error.
static void choose_resident(ColiSource *source, ColiQuant quant) {
  ColiFormat stored = source->stored.format, wanted = quant == COLI_QUANT_INT8 ? COLI_INT8 : COLI_INT4;
  bool stays = quant == COLI_QUANT_NONE || (coli_is_scaled(stored) && coli_code_bits(stored) <= coli_code_bits(wanted));
  source->resident = stays ? stored : wanted;
}

static bool use_published(ColiSource *source, ColiCatalog *catalog, const char *name, const ColiShape *shape,
                          bool transposed, ColiQuant quant, ColiError *error) {
  bool ok = transposed ? coli_transposed_describe(source, shape, error)
            : coli_float_format(source->tensor, &source->stored.format)
                ? coli_check_shape(source->tensor, shape, error)
                : coli_scaled_describe(source, catalog, name, shape, error);
  choose_resident(source, quant);
  return ok;
}

static bool use_converted(ColiSource *source, ColiFormat format, ColiQuant quant, ColiError *error) {
  source->stored.format = source->resident = format;
  source->rows = (ColiRows){0, source->stored.rows, 1};
  ColiShape shape = coli_tiled_shape(&source->stored);
  if (!coli_check_shape(source->tensor, &shape, error)) return false;
  if (strcmp(source->tensor->dtype, "U8") != 0) {
    return coli_fail(error, COLI_ERROR_FORMAT, "%s: tensor %s must be U8. Convert the model again.",
                     source->tensor->file->path, source->tensor->name);
  }
  if (quant == COLI_QUANT_NONE || (quant == COLI_QUANT_INT8) == (format == COLI_INT8)) return true;
  return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                   "%s is already converted to %s. Drop --quant, or start from the original checkpoint.",
                   source->tensor->file->path, format_names[format]);
}

static ColiTensor *claim(ColiCatalog *catalog, const char *name) {
  ColiTensor *tensor = coli_catalog_find(catalog, name);
  if (tensor) tensor->claimed = true;
  return tensor;
}

int64_t coli_matrix_columns(const ColiShape *shape, bool transposed) {
  if (shape->rank < 4 || shape->dims[0] == 1) return shape->dims[shape->rank - (transposed ? 2 : 1)];
  ColiShape filter = *shape;
  filter.dims[0] = 1;
  return coli_shape_size(&filter);
}

bool coli_source_find(ColiSource *source, ColiCatalog *catalog, const char *name, const ColiShape *shape, ColiRows rows,
                      bool transposed, ColiQuant quant, ColiError *error) {
  int64_t columns = coli_matrix_columns(shape, transposed);
  *source = (ColiSource){.rows = rows, .stored = {.rows = rows.count, .columns = columns}};
  ColiTensor *published = find_published(catalog, name);
  if ((source->tensor = published)) {
    published->claimed = true;
    return use_published(source, catalog, name, shape, transposed, quant, error);
  }
  for (ColiFormat format = COLI_INT8; format <= COLI_INT4; format++) {
    char converted[COLI_NAME_BYTES + 96];
    converted_name(converted, name, rows, source->stored.columns, format);
    if ((source->tensor = claim(catalog, converted))) return use_converted(source, format, quant, error);
  }
  const ColiTensor *other = any_converted(catalog, name);
  if (other) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: tensor %.600s does not have the shape %s that config.json implies. Convert the model again.",
                     other->file->path, other->name, coli_shape_text(shape).text);
  }
  return coli_fail(
      error, COLI_ERROR_FORMAT,
      "Tensor %s is missing: it is not in %s%s. Check that every shard is there and that config.json belongs to them.",
      name, catalog->shards.items[0].file->path, catalog->shards.count > 1 ? " or the shards beside it" : "");
}

bool coli_source_find_merged(ColiSource *source, ColiCatalog *catalog, const char *module, int part,
                             const ColiShape *shape, ColiQuant quant, ColiError *error) {
  char name[COLI_NAME_BYTES], scales[COLI_NAME_BYTES];
  snprintf(name, sizeof name, "%.400s.merged_weight", module);
  snprintf(scales, sizeof scales, "%.400s.qs", module);
  int64_t rows = shape->dims[0];
  const ColiTensor *tensor = claim(catalog, name);
  if (!tensor)
    return any_converted(catalog, name) &&
           coli_source_find(source, catalog, name, shape, (ColiRows){part, rows, 1}, false, quant, error);
  *source = (ColiSource){.tensor = tensor,
                         .rows = {0, rows, 1},
                         .scales = {.tensor = claim(catalog, scales), .matrix_rows = rows},
                         .part = part,
                         .stored = {.rows = rows, .columns = shape->dims[1], .scale_bytes = sizeof(float)}};
  if (!source->scales.tensor || !(coli_dtype_is(tensor, "I8") || coli_dtype_is(tensor, "U8"))) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: tensor %s must be I8 or U8 and have the scale tensor %s. Check that every shard is there.",
                     tensor->file->path, name, scales);
  }
  if (!coli_merged_describe(source, catalog, error)) return false;
  // A tensor is converted whole or not at all, so an int8 down matrix stays beside its int4 gate.
  choose_resident(source, tensor->bytes == 3 * coli_shape_size(shape) ? quant : COLI_QUANT_NONE);
  return true;
}

const ColiTensor *coli_integers_find(ColiCatalog *catalog, const char *name, const ColiShape *shape, ColiError *error) {
  const ColiTensor *tensor = claim(catalog, name);
  if (!tensor) {
    coli_fail(error, COLI_ERROR_FORMAT, "Tensor %s is missing. Check that every shard is there.", name);
  } else if (coli_check_shape(tensor, shape, error) && strcmp(tensor->dtype, "I64") != 0 &&
             strcmp(tensor->dtype, "I32") != 0) {
    coli_fail(error, COLI_ERROR_FORMAT, "%s: tensor %s is %.20s, but must be I32 or I64.", tensor->file->path, name,
              tensor->dtype);
  }
  return coli_ok(error) ? tensor : NULL;
}

bool coli_integers_load(const ColiTensor *tensor, int64_t *values, ColiError *error) {
  if (!coli_file_read(tensor->file, values, tensor->offset, tensor->bytes, error)) return false;
  for (int64_t i = strcmp(tensor->dtype, "I32") == 0 ? tensor->bytes / 4 : 0; i-- > 0;) {
    int32_t narrow;
    memcpy(&narrow, (char *)values + 4 * i, sizeof narrow);
    values[i] = narrow;
  }
  return true;
}
