// A slot's life: empty, loading, holding an expert, evicted. It never holds half of one.
#include "runtime/storage/expert_layer.h"

void coli_slot_vacate(ColiSlot *slot) {
  if (slot->holds) slot->holds->slot = NULL;
  slot->holds = NULL;
  slot->fresh = slot->borrowed = false;
}

static void assign(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry) {
  if (slot->holds != entry) coli_slot_vacate(slot);
  slot->holds = entry;
  entry->slot = slot;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    const ColiSource *source = &entry->sources[part];
    void *room = slot->load.rooms[part];
    slot->weights.parts[part] =
        coli_source_matrix(source, coli_layer_streams(layer) ? coli_source_place(source, room) : room);
  }
}

bool coli_slot_fill(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, ColiError *error) {
  ColiLoader loader = layer->store->loader;
  loader.direct &= coli_layer_streams(layer) || layer->store->options.direct == COLI_DIRECT_ON;
  assign(layer, slot, entry);
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    if (coli_source_load(&loader, &entry->sources[part], (void *)slot->weights.parts[part].data, error)) continue;
    coli_slot_vacate(slot);
    return false;
  }
  return true;
}

void coli_slot_start(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, bool urgent) {
  assign(layer, slot, entry);
  slot->loading = slot->fresh = true;
  slot->load.sources = entry->sources;
  slot->load.urgent = urgent;
  if (layer->store->readers) {
    coli_readers_submit(layer->store->readers, &slot->load);
    return;
  }
  slot->load.whole = false;
  slot->load.done = true;
  // The hint fills the page cache, where a direct read doesn't look.
  for (int part = 0; !layer->store->loader.direct && part < COLI_EXPERT_PARTS; part++)
    coli_source_prefetch(&entry->sources[part]);
}

bool coli_slot_finish(ColiExperts *layer, ColiSlot *slot, ColiError *error) {
  slot->loading = false;
  if (slot->load.whole) return true;
  double started = coli_os_seconds();
  bool ok = coli_slot_fill(layer, slot, slot->holds, error);
  layer->store->stats.wait_seconds += coli_os_seconds() - started;
  return ok;
}

bool coli_slot_abandon(ColiExpertStore *store, ColiSlot *slot) {
  coli_slot_vacate(slot);
  return slot->loading && (!store->readers || coli_readers_cancel(store->readers, &slot->load));
}

void coli_slot_await(ColiExpertStore *store, const ColiSlot *slot) {
  while (!slot->load.done) {
    int64_t ended = coli_readers_ended(store->readers);
    if (!slot->load.done) coli_readers_wait(store->readers, ended);
  }
}

static float heat_of(const ColiSlot *slot) { return slot->holds ? slot->holds->heat : -1; }

ColiSlot **coli_slot_coldest(ColiExperts *layer) {
  ColiSlot **coldest = NULL;
  for (ColiSlot **slot = layer->slots; slot < layer->slots + layer->slot_count; slot++) {
    const ColiEntry *entry = (*slot)->holds;
    if (entry && (entry->wanted || entry->pinned)) continue;
    if (!coldest || heat_of(*slot) < heat_of(*coldest)) coldest = slot;
  }
  return coldest;
}

static void settle_slot(ColiExpertStore *store, ColiSlot *slot, bool keeps) {
  if (slot->loading || !keeps) coli_slot_abandon(store, slot);
  if (slot->loading) coli_slot_await(store, slot);
  slot->loading = slot->fresh = false;
}

void coli_store_settle(ColiExpertStore *store) {
  for (int i = 0; i < COLI_SPARE_SLOTS && store->spares[i]; i++) settle_slot(store, store->spares[i], false);
  for (ColiExperts *layer = store->layers.count ? store->layers.items[0] : NULL; layer; layer = layer->next) {
    layer->leased = layer->placed = layer->request_count;
    for (int64_t i = 0; i < layer->slot_count; i++) settle_slot(store, layer->slots[i], true);
    for (ColiEntry *entry = layer->entries; entry < layer->entries + layer->count; entry++) {
      entry->wanted = false;
      entry->guessed = 0;
      entry->pinned &= entry->slot != NULL;
    }
  }
}
