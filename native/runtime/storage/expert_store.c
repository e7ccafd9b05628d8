// The store's layers and their memory.
#include <stdlib.h>

#include "runtime/storage/delegate.h"
#include "runtime/storage/expert_layer.h"

ColiExperts *coli_store_add_layer(ColiExpertStore *store, int64_t number, int64_t experts, ColiError *error) {
  ColiExperts *layer = coli_allocate(1, sizeof *layer + (size_t)experts * sizeof(ColiEntry), error);
  ColiExperts **place = layer ? COLI_PUSH(&store->layers, error) : NULL;
  if (!place) {
    free(layer);
    return NULL;
  }
  if (store->layers.count > 1) place[-1]->next = layer;
  layer->store = store;
  layer->number = number;
  layer->count = layer->own = experts;
  layer->usage = coli_allocate(experts, sizeof *layer->usage, error);
  layer->requested = coli_allocate(experts, sizeof *layer->requested, error);
  return *place = layer;
}

void coli_store_set_apart(ColiExpertStore *store) { store->layers.items[store->layers.count - 1]->apart = true; }

int64_t coli_experts_count(const ColiExperts *layer) { return layer->count; }
int64_t coli_experts_number(const ColiExperts *layer) { return layer->number; }
ColiExpertStore *coli_experts_store(ColiExperts *layer) { return layer->store; }
bool coli_experts_are_mixed(const ColiExperts *layer) { return layer->mixed; }
ColiSource *coli_expert_sources(ColiExperts *layer, int64_t expert) { return layer->entries[expert].sources; }
uint64_t *coli_experts_usage(ColiExperts *layer) { return layer->usage; }

int coli_expert_holder(const ColiExperts *layer, int64_t expert) { return layer->entries[expert].holder; }

void coli_expert_hand_over(ColiExperts *layer, int64_t expert, int holder) {
  layer->own -= !layer->entries[expert].holder;
  layer->entries[expert].holder = (int16_t)holder;
}

ColiTier coli_expert_tier(const ColiExperts *layer, int64_t expert) {
  const ColiEntry *entry = &layer->entries[expert];
  if (entry->holder) return COLI_DELEGATED;
  return !entry->slot || entry->slot->loading ? COLI_ON_DISK : entry->pinned ? COLI_PINNED : COLI_CACHED;
}

int64_t coli_expert_bytes(const ColiExperts *layer) {
  return layer->part_bytes[COLI_GATE] + layer->part_bytes[COLI_UP] + layer->part_bytes[COLI_DOWN];
}

double coli_store_disk_seconds(const ColiExpertStore *store) {
  return store->readers ? coli_readers_busy_seconds(store->readers) : store->stats.wait_seconds;
}

static int64_t room_bytes(const ColiExperts *layer, int part) {
  return layer->part_bytes[part] + (coli_layer_streams(layer) ? COLI_ROOM_SLACK : 0);
}

static void measure(ColiExperts *layer) {
  const ColiStoreOptions *options = &layer->store->options;
  layer->slot_count = options->cap > 0 ? coli_min(options->cap, layer->own) : layer->own;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    for (int64_t i = 0; i < layer->count; i++) {
      layer->part_bytes[part] = coli_max(layer->part_bytes[part], coli_source_bytes(&layer->entries[i].sources[part]));
      layer->mixed |=
          part != COLI_DOWN && layer->entries[i].sources[part].resident != layer->entries->sources->resident;
    }
  }
}

static void reserve_rooms(const ColiExperts *layer, int64_t slots) {
  for (int64_t i = 0; i < slots * COLI_EXPERT_PARTS; i++)
    coli_arena_reserve(&layer->store->arena, room_bytes(layer, (int)(i % COLI_EXPERT_PARTS)));
}

static ColiSlot *take_rooms(const ColiExperts *layer, ColiSlot *slot) {
  for (int part = 0; part < COLI_EXPERT_PARTS; part++)
    slot->load.rooms[part] = coli_arena_take(&layer->store->arena, room_bytes(layer, part));
  return slot;
}

// `slots` are the layer's share of the store's.
static bool open_layer(ColiExperts *layer, ColiSlot *slots, ColiError *error) {
  if (!(layer->slots = coli_allocate(layer->slot_count, sizeof *layer->slots, error))) return false;
  for (int64_t i = 0; i < layer->slot_count; i++) layer->slots[i] = take_rooms(layer, &slots[i]);
  for (int64_t i = 0; !coli_layer_streams(layer) && i < layer->count; i++) {
    if (!layer->entries[i].holder && !coli_slot_fill(layer, slots++, &layer->entries[i], error)) return false;
  }
  return true;
}

// The spares have the size of `like`'s slots, and serve the layers that have it too.
static bool open_slots(ColiExpertStore *store, const ColiExperts *like, ColiError *error) {
  int64_t spares = like ? COLI_SPARE_SLOTS : 0, count = spares;
  if (like) reserve_rooms(like, spares);
  for (int64_t i = 0; i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    layer->fits_spares = like && !layer->apart && coli_layer_streams(layer) &&
                         !memcmp(layer->part_bytes, like->part_bytes, sizeof like->part_bytes);
    reserve_rooms(layer, layer->slot_count);
    count += layer->slot_count;
  }
  ColiSlot *next = store->slots = coli_allocate(count, sizeof *next, error);
  if (!next || !coli_arena_commit(&store->arena, "the expert cache", error)) return false;
  for (int64_t i = 0; i < spares; i++) store->spares[i] = take_rooms(like, next++);
  for (int64_t i = 0; i < store->layers.count; next += store->layers.items[i++]->slot_count) {
    if (!open_layer(store->layers.items[i], next, error)) return false;
  }
  return true;
}

bool coli_store_open(ColiExpertStore *store, const ColiLoader *loader, ColiStoreOptions options, ColiError *error) {
  store->options = options;
  const ColiExperts *streamed = NULL; // the last layer that streams, but rather none that is apart
  for (int64_t i = 0; i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    measure(layer);
    if (coli_layer_streams(layer) && !(streamed && layer->apart)) streamed = layer;
  }
  store->loader = *loader;
  store->loader.direct = options.direct == COLI_DIRECT_ON || (options.direct == COLI_DIRECT_AUTO && streamed);
  for (int64_t i = 0; store->loader.direct && i < loader->catalog->shards.count; i++)
    coli_file_allow_direct(loader->catalog->shards.items[i].file);
  if (open_slots(store, options.readers && options.pilot ? streamed : NULL, error) && streamed && options.readers)
    store->readers = coli_readers_start(&store->loader, options.readers, error);
  return coli_ok(error);
}

void coli_store_close(ColiExpertStore *store) {
  if (store->delegate) store->delegate->close(store->delegate);
  coli_readers_stop(store->readers);
  for (int64_t i = 0; i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    free(layer->slots);
    free(layer->usage);
    free(layer->requested);
    free(layer);
  }
  free(store->layers.items);
  free(store->slots);
  coli_arena_free(&store->arena);
}
