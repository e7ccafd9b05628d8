#include "runtime/model/convert.h"

#include <errno.h>
#include <stdlib.h>

// A table can be far larger than memory, so tensors are copied in pieces.
enum { PIECE_BYTES = 16 << 20 };

typedef struct {
  const ColiSource *quantised; // one of these two
  const ColiTensor *copied;
  int64_t bytes;
} Item;

typedef struct {
  ColiEngine *engine;
  COLI_ARRAY(Item) items;
  int64_t total_bytes, largest_piece;
  const char *path;
  FILE *file;
  ColiError *error;
} Conversion;

static int64_t piece_bytes(const Item *item) { return item->copied ? coli_min(item->bytes, PIECE_BYTES) : item->bytes; }

static void add(Conversion *conversion, Item item) {
  Item *place = COLI_PUSH(&conversion->items, conversion->error);
  if (place) *place = item;
  conversion->total_bytes += item.bytes;
  conversion->largest_piece = coli_max(conversion->largest_piece, piece_bytes(&item));
}

static void add_source(Conversion *conversion, const ColiSource *source, bool *copied) {
  if (coli_is_tiled(source->stored.format)) {
    coli_fail(conversion->error, COLI_ERROR_UNSUPPORTED, "%s is already converted. Start from the original checkpoint.",
              source->tensor->file->path);
  } else if (coli_is_tiled(source->resident)) {
    add(conversion, (Item){.quantised = source, .bytes = coli_source_bytes(source)});
  } else {
    ColiTensor *tensors = conversion->engine->catalog.tensors.items;
    copied[source->tensor - tensors] = true;
    if (source->scales.tensor) copied[source->scales.tensor - tensors] = true;
    // A container may have said so only in its stamp, which is not copied.
    if (source->stored.format == COLI_SCALED_FP8) tensors[source->tensor - tensors].dtype = "F8_E4M3";
  }
}

static bool list_items(Conversion *conversion) {
  ColiEngine *engine = conversion->engine;
  bool *copied = coli_allocate(engine->catalog.tensors.count, sizeof *copied, conversion->error);
  if (!copied) return false;
  for (int64_t i = 0; i < engine->experts.layers.count; i++) {
    ColiExperts *layer = engine->experts.layers.items[i];
    for (int64_t expert = 0; expert < coli_experts_count(layer); expert++) {
      for (int part = 0; part < COLI_EXPERT_PARTS; part++)
        add_source(conversion, &coli_expert_sources(layer, expert)[part], copied);
    }
  }
  for (int64_t i = 0; i < engine->binder.weights.count; i++)
    add_source(conversion, &engine->binder.weights.items[i].source, copied);
  for (int64_t i = 0; i < engine->binder.integers.count; i++)
    copied[engine->binder.integers.items[i].tensor - engine->catalog.tensors.items] = true;
  for (int64_t i = 0; i < engine->binder.tables.count; i++) {
    const ColiTable *table = engine->binder.tables.items[i];
    for (int64_t part = 0; part < table->parts.count; part++) add_source(conversion, &table->parts.items[part], copied);
  }
  for (int64_t i = 0; i < engine->catalog.tensors.count; i++) {
    const ColiTensor *tensor = &engine->catalog.tensors.items[i];
    if (copied[i]) add(conversion, (Item){.copied = tensor, .bytes = tensor->bytes});
  }
  free(copied);
  return coli_ok(conversion->error);
}

static bool written(Conversion *conversion, bool ok) {
  return ok || coli_fail(conversion->error, COLI_ERROR_IO, "Cannot write %s: %s. It needs %.3g GB.", conversion->path,
                         strerror(errno), (double)conversion->total_bytes / 1e9);
}

// Names come from descriptors, whose characters need no escaping in JSON.
static void write_entry(FILE *file, const Item *item, int64_t offset) {
  char name[COLI_NAME_BYTES + 96];
  ColiTensor tensor;
  if (item->quantised) {
    ColiMatrix matrix = coli_source_matrix(item->quantised, NULL);
    coli_source_converted_name(item->quantised, name);
    tensor = (ColiTensor){.name = name, .dtype = "U8", .shape = coli_tiled_shape(&matrix)};
  } else {
    tensor = *item->copied;
  }
  fprintf(file, ",\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%lld,%lld]}", tensor.name, tensor.dtype,
          coli_shape_text(&tensor.shape).text, (long long)offset, (long long)(offset + item->bytes));
}

static bool write_header(Conversion *conversion) {
  FILE *file = conversion->file;
  fprintf(file, "%8s{\"__metadata__\":{\"coli.format\":\"%d\"}", "", COLI_FORMAT_VERSION);
  for (int64_t i = 0, offset = 0; i < conversion->items.count; offset += conversion->items.items[i++].bytes) {
    write_entry(file, &conversion->items.items[i], offset);
  }
  fputc('}', file);
  int64_t end = ftell(file), length = coli_round_up(end, 4096) - 8; // the data starts on a disk block
  fprintf(file, "%*s", (int)(length + 8 - end), "");
  return written(conversion, !ferror(file) && fseek(file, 0, SEEK_SET) == 0 && fwrite(&length, 8, 1, file) == 1 &&
                                 fseek(file, 0, SEEK_END) == 0);
}

static bool write_data(Conversion *conversion, FILE *progress) {
  ColiError *error = conversion->error;
  void *buffer = coli_allocate(conversion->largest_piece, 1, error);
  int64_t done = 0;
  for (int64_t i = 0; coli_ok(error) && i < conversion->items.count; i++) {
    const Item *item = &conversion->items.items[i];
    for (int64_t at = 0; coli_ok(error) && at < item->bytes; at += piece_bytes(item)) {
      int64_t bytes = coli_min(piece_bytes(item), item->bytes - at);
      bool loaded = item->quantised
                        ? coli_source_load(&conversion->engine->loader, item->quantised, buffer, error)
                        : coli_file_read(item->copied->file, buffer, item->copied->offset + at, bytes, error);
      if (loaded) written(conversion, fwrite(buffer, (size_t)bytes, 1, conversion->file) == 1);
      done += bytes;
      fprintf(progress, "PROGRESS %lld %lld\n", (long long)done, (long long)conversion->total_bytes);
      fflush(progress);
    }
  }
  free(buffer);
  return coli_ok(error);
}

bool coli_convert(ColiEngine *engine, const char *path, FILE *progress, ColiError *error) {
  Conversion conversion = {.engine = engine, .path = path, .error = error};
  if (list_items(&conversion) && written(&conversion, (conversion.file = coli_file_create(path)) != NULL)) {
    if (write_header(&conversion)) write_data(&conversion, progress);
    written(&conversion, fclose(conversion.file) == 0);
  }
  free(conversion.items.items);
  return coli_ok(error);
}
