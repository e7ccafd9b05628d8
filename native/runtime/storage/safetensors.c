// A safetensors file is a 64-bit length, a JSON header of that length, and the tensors' bytes.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/storage/catalog.h"

int64_t coli_shape_size(const ColiShape *shape) {
  int64_t size = 1;
  for (int i = 0; i < shape->rank; i++) size = coli_size_mul(size, shape->dims[i]);
  return size;
}

ColiShapeText coli_shape_text(const ColiShape *shape) {
  ColiShapeText result = {"["};
  size_t length = 1;
  for (int i = 0; i < shape->rank; i++) {
    length += (size_t)snprintf(result.text + length, 23, "%s%lld", i ? ", " : "", (long long)shape->dims[i]);
  }
  result.text[length] = ']';
  return result;
}

// The number in a dtype's name is its width in bits: F32, BF16, F8_E4M3. BOOL has none and takes a byte.
static int64_t dtype_bits(const char *dtype) {
  long bits = strtol(dtype + strcspn(dtype, "0123456789"), NULL, 10);
  return bits > 0 && bits <= 128 ? bits : 8;
}

static bool read_numbers(const ColiJson *array, ColiShape *numbers) {
  if (!array || array->type != COLI_JSON_ARRAY) return false;
  COLI_JSON_EACH(item, array) {
    if (numbers->rank == COLI_MAX_RANK) return false;
    if (!coli_json_integer(item, 0, COLI_SIZE_MAX / 16, &numbers->dims[numbers->rank++])) return false;
  }
  return true;
}

static bool read_entry(ColiTensor *tensor, const ColiJson *entry, const ColiFile *file, int64_t data_start,
                       ColiError *error) {
  const ColiJson *dtype = coli_json_member(entry, "dtype");
  ColiShape range = {0};
  *tensor = (ColiTensor){.name = entry->key, .file = file};
  if (!dtype || dtype->type != COLI_JSON_STRING || !read_numbers(coli_json_member(entry, "shape"), &tensor->shape) ||
      !read_numbers(coli_json_member(entry, "data_offsets"), &range) || range.rank != 2) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: tensor %.300s has no valid dtype, shape and data_offsets. Download it again.", file->path,
                     entry->key);
  }
  tensor->dtype = dtype->string;
  tensor->offset = data_start + range.dims[0];
  tensor->bytes = range.dims[1] - range.dims[0];
  if (coli_size_mul(coli_shape_size(&tensor->shape), dtype_bits(tensor->dtype)) != tensor->bytes * 8) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: tensor %.300s has %lld bytes, which does not fit %.20s of shape %s. Download it again.",
                     file->path, entry->key, (long long)tensor->bytes, tensor->dtype,
                     coli_shape_text(&tensor->shape).text);
  }
  if (tensor->offset + tensor->bytes > file->size) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s is truncated: it has %lld bytes, but tensor %.300s ends at %lld. Download it again.",
                     file->path, (long long)file->size, entry->key, (long long)(tensor->offset + tensor->bytes));
  }
  return true;
}

static bool read_header_length(const ColiFile *file, int64_t *length, ColiError *error) {
  static const char pointer[] = "version https://git-lfs";
  char start[64] = {0};
  if (!coli_file_read(file, start, 0, coli_max(8, coli_min(file->size, sizeof start - 1)), error)) return false;
  if (strstr(start, pointer)) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s is a Git LFS pointer, not the weights. Run `git lfs pull` in its folder.", file->path);
  }
  uint64_t declared;
  memcpy(&declared, start, sizeof declared);
  if (declared > COLI_MAX_HEADER_BYTES) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s is not a safetensors file: its header is past the limit of %d bytes. Download it again.",
                     file->path, COLI_MAX_HEADER_BYTES);
  }
  *length = (int64_t)declared;
  return 8 + *length <= file->size ||
         coli_fail(error, COLI_ERROR_FORMAT, "%s is truncated inside its header. Download it again.", file->path);
}

static bool check_layout_version(const ColiJson *metadata, const ColiFile *file, ColiError *error) {
  const ColiJson *version = coli_json_member(metadata, "coli.format");
  if (!version || (version->type == COLI_JSON_STRING && strcmp(version->string, COLI_TEXT(COLI_FORMAT_VERSION)) == 0))
    return true;
  return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                   "%s was converted by a newer coli; this one reads format %d. Upgrade, or convert again.", file->path,
                   COLI_FORMAT_VERSION);
}

// Colibrì's stamp is JSON inside a string: a format's name for each tensor.
static bool read_stamps(ColiShard *shard, const ColiJson *metadata, ColiError *error) {
  const ColiJson *stamps = coli_json_member(metadata, "colibri.fmt");
  if (!stamps || stamps->type != COLI_JSON_STRING || shard->stamps.text) return true;
  char *source = coli_format(error, "%s: colibri.fmt", shard->file->path);
  char *text = source ? coli_format(error, "%s", stamps->string) : NULL;
  bool ok = text && coli_json_parse(&shard->stamps, text, (int64_t)strlen(text), source, error);
  free(source);
  return ok;
}

static int by_offset(const void *a, const void *b) {
  const ColiTensor *x = a, *y = b;
  return x->offset != y->offset ? (x->offset > y->offset) - (x->offset < y->offset)
                                : (x->bytes > y->bytes) - (x->bytes < y->bytes);
}

static bool check_no_overlap(ColiTensor *tensors, int64_t count, ColiError *error) {
  qsort(tensors, (size_t)count, sizeof *tensors, by_offset);
  for (int64_t i = 1; i < count; i++) {
    if (tensors[i].offset >= tensors[i - 1].offset + tensors[i - 1].bytes) continue;
    return coli_fail(error, COLI_ERROR_FORMAT, "%s: tensors %.300s and %.300s overlap. Download it again.",
                     tensors[i].file->path, tensors[i - 1].name, tensors[i].name);
  }
  return true;
}

bool coli_safetensors_read(ColiCatalog *catalog, const char *path, ColiError *error) {
  ColiShard *shard = COLI_PUSH(&catalog->shards, error);
  int64_t length = 0, first = catalog->tensors.count;
  if (!shard || !(shard->file = coli_file_open(path, error))) return false;
  // Colibrì's converters leave an empty out-NNNNN shard where a source shard had nothing to keep.
  if (shard->file->size == 0 && strncmp(strrchr(path, '/') ? strrchr(path, '/') + 1 : path, "out-", 4) == 0)
    return true;
  if (!read_header_length(shard->file, &length, error)) return false;
  shard->header_bytes = 8 + length;
  char *text = shard->header.text = coli_allocate(length + 1, 1, error);
  if (!text || !coli_file_read(shard->file, text, 8, length, error)) return false;
  if (!coli_json_parse(&shard->header, text, length, path, error)) return false;
  COLI_JSON_EACH(entry, shard->header.values.items) {
    if (strcmp(entry->key, "__metadata__") == 0) {
      if (!check_layout_version(entry, shard->file, error) || !read_stamps(shard, entry, error)) return false;
      continue;
    }
    ColiTensor *tensor = COLI_PUSH(&catalog->tensors, error);
    if (!tensor || !read_entry(tensor, entry, shard->file, 8 + length, error)) return false;
  }
  int64_t added = catalog->tensors.count - first;
  return added == 0 || check_no_overlap(catalog->tensors.items + first, added, error);
}
