// A slot's life: empty, loading, holding an expert, evicted. It never holds half of one.
#include "runtime/storage/expert_layer.h"

static void vacate(ColiSlot *slot) {
  if (slot->holds) slot->holds->slot = NULL;
  slot->holds = NULL;
}

static void assign(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry) {
  vacate(slot);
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
    vacate(slot);
    return false;
  }
  return true;
}

void coli_slot_start(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, bool urgent) {
  slot->displaced = slot->holds;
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

void coli_slot_reap(ColiSlot *slot) {
  if (!slot->loading || !slot->load.done) return;
  slot->loading = false;
  if (!slot->load.whole) vacate(slot);
}

bool coli_slot_abandon(ColiExperts *layer, ColiSlot *slot) {
  ColiReaders *readers = layer->store->readers;
  slot->fresh = false;
  bool untouched = slot->loading && (!readers || coli_readers_cancel(readers, &slot->load));
  coli_slot_reap(slot);
  if (untouched && slot->displaced && !slot->displaced->slot) assign(layer, slot, slot->displaced);
  return untouched;
}

static float heat_of(const ColiSlot *slot) { return slot->holds ? slot->holds->heat : -1; }

ColiSlot *coli_slot_coldest(ColiExperts *layer, int64_t *draining) {
  ColiSlot *coldest = NULL;
  *draining = 0;
  for (ColiSlot *slot = layer->slots; slot < layer->slots + layer->slot_count; slot++) {
    if (slot->holds && (slot->holds->wanted || slot->holds->pinned)) continue;
    coli_slot_reap(slot);
    *draining += slot->loading;
    if (!slot->loading && (!coldest || heat_of(slot) < heat_of(coldest))) coldest = slot;
  }
  return coldest;
}

void coli_layer_settle(ColiExperts *layer) {
  ColiReaders *readers = layer->store->readers;
  for (ColiEntry *entry = layer->entries; entry < layer->entries + layer->count; entry++) {
    entry->wanted = false;
    entry->guessed = 0;
  }
  layer->leased = layer->placed = layer->request_count;
  for (ColiSlot *slot = layer->slots; slot < layer->slots + layer->slot_count; slot++) coli_slot_abandon(layer, slot);
  for (ColiSlot *slot = layer->slots; slot < layer->slots + layer->slot_count; slot++) {
    while (slot->loading) {
      int64_t ended = coli_readers_ended(readers);
      coli_slot_reap(slot);
      if (slot->loading) coli_readers_wait(readers, ended);
    }
  }
}
