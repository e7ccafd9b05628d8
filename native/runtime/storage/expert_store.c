#include "runtime/storage/expert_store.h"

#include <stdlib.h>

typedef struct Slot Slot;

typedef struct {
  ColiSource sources[COLI_EXPERT_PARTS];
  Slot *slot; // NULL while on disk
} Entry;

struct Slot {
  ColiExpert weights;
  void *memory[COLI_EXPERT_PARTS];
  Entry *holds;
  int64_t leases, last_leased;
};

struct ColiExperts {
  ColiExpertStore *store;
  int64_t slot_count, count;
  int64_t part_bytes[COLI_EXPERT_PARTS]; // of the largest expert
  bool mixed;
  Slot *slots;
  Entry entries[];
};

ColiExperts *coli_store_add_layer(ColiExpertStore *store, int64_t experts, ColiError *error) {
  ColiExperts *layer = coli_allocate(1, sizeof *layer + (size_t)experts * sizeof(Entry), error);
  ColiExperts **place = layer ? COLI_PUSH(&store->layers, error) : NULL;
  if (!place) {
    free(layer);
    return NULL;
  }
  layer->store = store;
  layer->count = experts;
  return *place = layer;
}

int64_t coli_experts_count(const ColiExperts *layer) { return layer->count; }
int64_t coli_experts_slots(const ColiExperts *layer) { return layer->slot_count; }
bool coli_experts_are_mixed(const ColiExperts *layer) { return layer->mixed; }
ColiSource *coli_expert_sources(ColiExperts *layer, int64_t expert) { return layer->entries[expert].sources; }
bool coli_expert_is_resident(const ColiExperts *layer, int64_t expert) { return layer->entries[expert].slot; }

static bool fill(ColiExperts *layer, Slot *slot, Entry *entry, ColiError *error) {
  if (slot->holds) slot->holds->slot = NULL;
  slot->holds = NULL; // a failed read leaves the slot empty, never half of one expert
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    if (!coli_source_load(&layer->store->loader, &entry->sources[part], slot->memory[part], error)) return false;
    slot->weights.parts[part] = coli_source_matrix(&entry->sources[part], slot->memory[part]);
  }
  slot->holds = entry;
  entry->slot = slot;
  return true;
}

static void reserve_slots(ColiExperts *layer, int64_t cap) {
  layer->slot_count = cap > 0 ? coli_min(cap, layer->count) : layer->count;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    for (int64_t i = 0; i < layer->count; i++) {
      layer->part_bytes[part] = coli_max(layer->part_bytes[part], coli_source_bytes(&layer->entries[i].sources[part]));
      layer->mixed |=
          part != COLI_DOWN && layer->entries[i].sources[part].resident != layer->entries->sources->resident;
    }
    for (int64_t i = 0; i < layer->slot_count; i++) coli_arena_reserve(&layer->store->arena, layer->part_bytes[part]);
  }
}

static bool open_layer(ColiExperts *layer, ColiError *error) {
  if (!(layer->slots = coli_allocate(layer->slot_count, sizeof(Slot), error))) return false;
  for (int64_t i = 0; i < layer->slot_count; i++) {
    for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
      layer->slots[i].memory[part] = coli_arena_take(&layer->store->arena, layer->part_bytes[part]);
    }
    if (layer->slot_count == layer->count && !fill(layer, &layer->slots[i], &layer->entries[i], error)) return false;
  }
  return true;
}

bool coli_store_open(ColiExpertStore *store, const ColiLoader *loader, int64_t cap, bool direct, ColiError *error) {
  store->loader = *loader;
  store->loader.direct = direct;
  for (int64_t i = 0; direct && i < loader->catalog->shards.count; i++)
    coli_file_allow_direct(loader->catalog->shards.items[i].file);
  for (int64_t i = 0; i < store->layers.count; i++) reserve_slots(store->layers.items[i], cap);
  bool ok = coli_arena_commit(&store->arena, "the expert cache", error);
  for (int64_t i = 0; ok && i < store->layers.count; i++) ok = open_layer(store->layers.items[i], error);
  return ok;
}

void coli_store_close(ColiExpertStore *store) {
  for (int64_t i = 0; i < store->layers.count; i++) {
    free(store->layers.items[i]->slots);
    free(store->layers.items[i]);
  }
  free(store->layers.items);
  coli_arena_free(&store->arena);
}

void coli_expert_prefetch(const ColiExperts *layer, int64_t expert) {
  const Entry *entry = &layer->entries[expert];
  for (int part = 0; !entry->slot && part < COLI_EXPERT_PARTS; part++) {
    // The hint fills the page cache, where a direct read doesn't look.
    if (!coli_file_is_direct(entry->sources[part].tensor->file)) coli_source_prefetch(&entry->sources[part]);
  }
}

static Slot *least_recently_leased(ColiExperts *layer) {
  Slot *oldest = NULL;
  for (Slot *slot = layer->slots; slot < layer->slots + layer->slot_count; slot++) {
    if (slot->leases == 0 && (!oldest || slot->last_leased < oldest->last_leased)) oldest = slot;
  }
  return oldest;
}

const ColiExpert *coli_expert_lease(ColiExperts *layer, int64_t expert, ColiError *error) {
  Entry *entry = &layer->entries[expert];
  if (entry->slot) {
    layer->store->hits++;
  } else {
    Slot *slot = least_recently_leased(layer);
    if (!slot) coli_fail(error, COLI_ERROR_NOMEM, "Every expert slot of a layer is leased. Raise --cap.");
    if (!slot || !fill(layer, slot, entry, error)) return NULL;
    layer->store->misses++;
  }
  entry->slot->leases++;
  entry->slot->last_leased = ++layer->store->clock;
  return &entry->slot->weights;
}

void coli_expert_release(ColiExperts *layer, int64_t expert) { layer->entries[expert].slot->leases--; }
