// The store's layers and their memory.
#include <stdlib.h>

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
  layer->count = experts;
  layer->usage = coli_allocate(experts, sizeof *layer->usage, error);
  layer->requested = coli_allocate(experts, sizeof *layer->requested, error);
  return *place = layer;
}

int64_t coli_experts_count(const ColiExperts *layer) { return layer->count; }
int64_t coli_experts_number(const ColiExperts *layer) { return layer->number; }
ColiExpertStore *coli_experts_store(ColiExperts *layer) { return layer->store; }
bool coli_experts_are_mixed(const ColiExperts *layer) { return layer->mixed; }
ColiSource *coli_expert_sources(ColiExperts *layer, int64_t expert) { return layer->entries[expert].sources; }
uint64_t *coli_experts_usage(ColiExperts *layer) { return layer->usage; }

ColiTier coli_expert_tier(const ColiExperts *layer, int64_t expert) {
  const ColiEntry *entry = &layer->entries[expert];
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

static void reserve_slots(ColiExperts *layer) {
  const ColiStoreOptions *options = &layer->store->options;
  layer->slot_count = options->cap > 0 ? coli_min(options->cap, layer->count) : layer->count;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    for (int64_t i = 0; i < layer->count; i++) {
      layer->part_bytes[part] = coli_max(layer->part_bytes[part], coli_source_bytes(&layer->entries[i].sources[part]));
      layer->mixed |=
          part != COLI_DOWN && layer->entries[i].sources[part].resident != layer->entries->sources->resident;
    }
    for (int64_t i = 0; i < layer->slot_count; i++) coli_arena_reserve(&layer->store->arena, room_bytes(layer, part));
  }
}

static bool open_layer(ColiExperts *layer, ColiError *error) {
  if (!(layer->slots = coli_allocate(layer->slot_count, sizeof(ColiSlot), error))) return false;
  for (int64_t i = 0; i < layer->slot_count; i++) {
    for (int part = 0; part < COLI_EXPERT_PARTS; part++)
      layer->slots[i].load.rooms[part] = coli_arena_take(&layer->store->arena, room_bytes(layer, part));
    if (!coli_layer_streams(layer) && !coli_slot_fill(layer, &layer->slots[i], &layer->entries[i], error)) return false;
  }
  return true;
}

bool coli_store_open(ColiExpertStore *store, const ColiLoader *loader, ColiStoreOptions options, ColiError *error) {
  store->options = options;
  bool streams = false;
  for (int64_t i = 0; i < store->layers.count; i++) {
    reserve_slots(store->layers.items[i]);
    streams |= coli_layer_streams(store->layers.items[i]);
  }
  store->loader = *loader;
  store->loader.direct = options.direct == COLI_DIRECT_ON || (options.direct == COLI_DIRECT_AUTO && streams);
  for (int64_t i = 0; store->loader.direct && i < loader->catalog->shards.count; i++)
    coli_file_allow_direct(loader->catalog->shards.items[i].file);
  bool ok = coli_arena_commit(&store->arena, "the expert cache", error);
  for (int64_t i = 0; ok && i < store->layers.count; i++) ok = open_layer(store->layers.items[i], error);
  if (ok && streams && options.readers > 0) store->readers = coli_readers_start(&store->loader, options.readers, error);
  return coli_ok(error);
}

void coli_store_close(ColiExpertStore *store) {
  coli_readers_stop(store->readers);
  for (int64_t i = 0; i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    free(layer->slots);
    free(layer->usage);
    free(layer->requested);
    free(layer);
  }
  free(store->layers.items);
  coli_arena_free(&store->arena);
}
