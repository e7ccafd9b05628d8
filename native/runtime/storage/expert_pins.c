// The most used experts of all layers are loaded ahead of any prompt, and are never evicted.
#include <stdlib.h>

#include "runtime/storage/delegate.h"
#include "runtime/storage/expert_layer.h"

typedef struct {
  uint64_t usage;
  int32_t layer, expert;
} Candidate;

static int most_used_first(const void *first, const void *second) {
  const Candidate *a = first, *b = second;
  if (a->usage != b->usage) return a->usage > b->usage ? -1 : 1;
  return a->expert != b->expert ? a->expert - b->expert : a->layer - b->layer;
}

static bool choose(ColiExpertStore *store, int64_t bytes, ColiError *error) {
  COLI_ARRAY(Candidate) candidates = {0};
  int64_t *pins = coli_allocate(store->layers.count, sizeof *pins, error);
  for (int32_t i = 0; i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    for (int32_t expert = 0; coli_layer_streams(layer) && expert < layer->count; expert++) {
      layer->entries[expert].pinned = false;
      Candidate *candidate =
          layer->usage[expert] && !layer->entries[expert].holder ? COLI_PUSH(&candidates, error) : NULL;
      if (candidate) *candidate = (Candidate){layer->usage[expert], i, expert};
    }
  }
  if (candidates.items) qsort(candidates.items, (size_t)candidates.count, sizeof(Candidate), most_used_first);
  for (int64_t i = 0, taken = 0; coli_ok(error) && i < candidates.count; i++) {
    Candidate next = candidates.items[i];
    ColiExperts *layer = store->layers.items[next.layer];
    if (pins[next.layer] >= (bytes < 0 ? (layer->slot_count + 2) / 4 : layer->slot_count - 1)) continue;
    if (bytes >= 0 && (taken += coli_expert_bytes(layer)) > bytes) break;
    pins[next.layer]++;
    layer->entries[next.expert].pinned = true;
  }
  free(candidates.items);
  free(pins);
  return coli_ok(error);
}

static void load_pins(ColiExperts *layer, ColiError *error) {
  for (ColiEntry *entry = layer->entries; entry < layer->entries + layer->count; entry++) {
    if (entry->pinned && !entry->slot) coli_slot_start(layer, *coli_slot_coldest(layer), entry, true);
  }
  for (int64_t i = 0; i < layer->slot_count && coli_ok(error); i++) {
    if (!layer->slots[i]->loading) continue;
    coli_slot_await(layer->store, layer->slots[i]);
    coli_slot_finish(layer, layer->slots[i], error);
  }
}

bool coli_store_pin(ColiExpertStore *store, int64_t bytes, ColiError *error) {
  if (store->delegate && store->delegate->pin) store->delegate->pin(store->delegate, bytes);
  coli_store_settle(store);
  choose(store, bytes, error);
  for (int64_t i = 0; i < store->layers.count && coli_ok(error); i++) load_pins(store->layers.items[i], error);
  coli_store_settle(store);
  return coli_ok(error);
}
