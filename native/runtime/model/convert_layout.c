#include "runtime/model/convert_layout.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { LINE_BYTES = 64, NAME_BYTES = COLI_NAME_BYTES + 96 };

// The items in the model's order.
typedef struct {
  ColiCatalog *catalog;
  COLI_ARRAY(ColiOutputItem) items;
  int64_t group_start;
  bool *copied; // [tensors]
  ColiError *error;
} Listing;

static void start_group(Listing *listing) { listing->group_start = listing->items.count; }

static void add(Listing *listing, ColiOutputItem item) {
  item.follows = listing->items.count > listing->group_start;
  ColiOutputItem *place = COLI_PUSH(&listing->items, listing->error);
  if (place) *place = item;
}

static void add_copy(Listing *listing, const ColiTensor *tensor) {
  bool *copied = &listing->copied[tensor - listing->catalog->tensors.items];
  if (!*copied) add(listing, (ColiOutputItem){.copied = tensor, .bytes = tensor->bytes});
  *copied = true;
}

static void add_source(Listing *listing, const ColiSource *source) {
  if (coli_is_tiled(source->stored.format)) {
    coli_fail(listing->error, COLI_ERROR_UNSUPPORTED, "%s is already converted. Start from the original checkpoint.",
              source->tensor->file->path);
  } else if (coli_is_tiled(source->resident)) {
    add(listing, (ColiOutputItem){.quantised = source, .bytes = coli_source_bytes(source)});
  } else {
    add_copy(listing, source->tensor);
    if (source->scales.tensor) add_copy(listing, source->scales.tensor);
    // A container may have said so only in its stamp, which is not copied.
    ColiTensor *tensors = listing->catalog->tensors.items;
    if (source->stored.format == COLI_SCALED_FP8) tensors[source->tensor - tensors].dtype = "F8_E4M3";
  }
}

static void list_experts(Listing *listing, const ColiEngine *engine) {
  for (int64_t i = 0; i < engine->experts.layers.count; i++) {
    ColiExperts *layer = engine->experts.layers.items[i];
    for (int64_t expert = 0; expert < coli_experts_count(layer); expert++) {
      start_group(listing);
      for (int part = 0; part < COLI_EXPERT_PARTS; part++)
        add_source(listing, &coli_expert_sources(layer, expert)[part]);
    }
  }
}

static void list_dense(Listing *listing, const ColiBinder *binder) {
  for (int64_t i = 0; i < binder->weights.count; i++) {
    start_group(listing);
    add_source(listing, &binder->weights.items[i].source);
  }
  for (int64_t i = 0; i < binder->integers.count; i++) {
    start_group(listing);
    add_copy(listing, binder->integers.items[i].tensor);
  }
  for (int64_t i = 0; i < binder->tables.count; i++) {
    for (int64_t part = 0; part < binder->tables.items[i]->parts.count; part++) {
      start_group(listing);
      add_source(listing, &binder->tables.items[i]->parts.items[part]);
    }
  }
}

static void list_items(Listing *listing, ColiEngine *engine) {
  list_experts(listing, engine);
  list_dense(listing, &engine->binder);
  for (ColiTower *tower = engine->towers; tower < engine->towers + COLI_MODALITIES; tower++) {
    if (!coli_tower_is_stored(tower, &engine->catalog)) continue;
    if (coli_tower_bind(tower, &engine->binder)) {
      list_dense(listing, &tower->binder);
    } else {
      fprintf(stderr, "The %s tower is left out. %s\n", tower->name, tower->fault.message);
    }
  }
}

typedef struct {
  int64_t count, bytes;
  int64_t alignment; // the largest power of two, up to a cache line, that divides each item's size
} Group;

static Group group_at(const Listing *listing, int64_t first) {
  Group group = {.alignment = LINE_BYTES};
  do {
    int64_t bytes = listing->items.items[first + group.count++].bytes;
    group.bytes += bytes;
    while (bytes % group.alignment) group.alignment /= 2;
  } while (first + group.count < listing->items.count && listing->items.items[first + group.count].follows);
  return group;
}

// Safetensors allows no gap between tensors, so those of odd sizes go last, where they push no others out of line.
static bool deal(ColiOutputLayout *layout, const Listing *listing, int64_t shard_bytes, ColiError *error) {
  ColiOutputFile *shard = NULL;
  for (int64_t alignment = LINE_BYTES; alignment > 0; alignment /= 2) {
    Group group;
    for (int64_t first = 0; first < listing->items.count; first += group.count) {
      group = group_at(listing, first);
      if (group.alignment != alignment) continue;
      if (!shard || shard->bytes + group.bytes > shard_bytes) {
        if (!(shard = COLI_PUSH(&layout->files, error))) return false;
        shard->first = layout->items.count;
      }
      for (int64_t i = first; i < first + group.count; i++) {
        ColiOutputItem *place = COLI_PUSH(&layout->items, error);
        if (!place) return false;
        *place = listing->items.items[i];
      }
      shard->count += group.count;
      shard->bytes += group.bytes;
      layout->tensor_bytes += group.bytes;
    }
  }
  return true;
}

static COLI_PRINTF(3) void print(ColiOutputFile *file, ColiError *error, const char *format, ...) {
  char text[2 * NAME_BYTES];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(text, sizeof text, format, arguments);
  va_end(arguments);
  for (char *from = text, *to; *from && (to = COLI_PUSH(&file->head, error));) *to = *from++;
}

// Names come from descriptors, whose characters need no escaping in JSON.
static ColiTensor describe(const ColiOutputItem *item, char name[NAME_BYTES]) {
  if (item->copied) return *item->copied;
  ColiMatrix matrix = coli_source_matrix(item->quantised, NULL);
  coli_source_converted_name(item->quantised, name);
  return (ColiTensor){.name = name, .dtype = "U8", .shape = coli_tiled_shape(&matrix)};
}

static void print_header(ColiOutputFile *shard, const ColiOutputItem *items, ColiError *error) {
  print(shard, error, "%8s{\"__metadata__\":{\"coli.format\":\"%d\"}", "", COLI_FORMAT_VERSION);
  for (int64_t i = 0, offset = 0; i < shard->count; offset += items[i++].bytes) {
    char name[NAME_BYTES];
    ColiTensor tensor = describe(&items[i], name);
    print(shard, error, ",\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%lld,%lld]}", tensor.name,
          tensor.dtype, coli_shape_text(&tensor.shape).text, (long long)offset, (long long)(offset + items[i].bytes));
  }
  print(shard, error, "}");
  while (coli_ok(error) && shard->head.count % COLI_DIRECT_BLOCK) print(shard, error, " ");
  int64_t length = shard->head.count - 8;
  if (coli_ok(error)) memcpy(shard->head.items, &length, sizeof length);
  shard->bytes += shard->head.count;
}

static void add_index(ColiOutputLayout *layout, ColiError *error) {
  ColiOutputFile *index = COLI_PUSH(&layout->files, error);
  if (!index) return;
  strcpy(index->name, "model.safetensors.index.json");
  print(index, error, "{\n  \"metadata\": {\"total_size\": %lld},\n  \"weight_map\": {",
        (long long)layout->tensor_bytes);
  for (const ColiOutputFile *shard = layout->files.items; shard < index; shard++) {
    for (int64_t i = shard->first; i < shard->first + shard->count; i++) {
      char name[NAME_BYTES];
      print(index, error, "%s\n    \"%s\": \"%s\"", i ? "," : "", describe(&layout->items.items[i], name).name,
            shard->name);
    }
  }
  print(index, error, "\n  }\n}\n");
  index->bytes = index->head.count;
}

bool coli_layout_plan(ColiOutputLayout *layout, ColiEngine *engine, int64_t shard_bytes, ColiError *error) {
  Listing listing = {.catalog = &engine->catalog, .error = error};
  if ((listing.copied = coli_allocate(engine->catalog.tensors.count, sizeof(bool), error)))
    list_items(&listing, engine);
  if (coli_ok(error)) deal(layout, &listing, shard_bytes, error);
  free(listing.copied);
  free(listing.items.items);

  int64_t shards = layout->files.count;
  for (int64_t i = 0; coli_ok(error) && i < shards; i++) {
    ColiOutputFile *shard = &layout->files.items[i];
    if (shards == 1) strcpy(shard->name, "model.safetensors");
    if (shards > 1)
      snprintf(shard->name, sizeof shard->name, "model-%05lld-of-%05lld.safetensors", (long long)i + 1,
               (long long)shards);
    print_header(shard, layout->items.items + shard->first, error);
  }
  if (coli_ok(error) && shards > 1) add_index(layout, error);
  return coli_ok(error);
}

void coli_layout_free(ColiOutputLayout *layout) {
  for (int64_t i = 0; i < layout->files.count; i++) free(layout->files.items[i].head.items);
  free(layout->files.items);
  free(layout->items.items);
}
