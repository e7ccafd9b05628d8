// Reads the experts that a layer will probably be asked for, in the time that the disk has to spare. Each rank of
// guess is scored all the time, and is read only while it is right more often than not.
#include "runtime/storage/expert_layer.h"

static const float MOST_DOUBT = 0.5f, LEARNING_RATE = 1.0f / 16;

ColiExperts *coli_experts_ahead(const ColiExperts *layer) {
  const ColiExpertStore *store = layer->store;
  return store->readers && store->options.pilot && layer->next && coli_layer_streams(layer->next) ? layer->next : NULL;
}

void *coli_experts_router(ColiExperts *layer) { return layer->router; }

void coli_experts_prefetch(ColiExperts *layer, const int32_t *guesses, int64_t ranks, int64_t rows, bool whole_batch) {
  layer->judges_guesses = whole_batch;
  for (int64_t i = 0; i < ranks * rows; i++) {
    ColiEntry *entry = &layer->entries[guesses[i]];
    if (entry->guessed) continue;
    entry->guessed = (uint8_t)(1 + i / rows);
    if (entry->slot) coli_slot_reap(entry->slot);
    entry->was_absent = !entry->slot;
    entry->wanted = true;
  }
  for (int64_t i = 0, draining; i < ranks * rows; i++) {
    ColiEntry *entry = &layer->entries[guesses[i]];
    // A large batch needs most experts, whichever rows they were guessed for.
    if (entry->slot || (whole_batch && layer->doubt[entry->guessed - 1] > MOST_DOUBT)) continue;
    ColiSlot *slot = coli_slot_coldest(layer, &draining);
    if (!slot) return;
    coli_slot_start(layer, slot, entry, false);
  }
}

void coli_judge_guesses(ColiExperts *layer, const int32_t *starts, int64_t rows) {
  ColiStoreStats *stats = &layer->store->stats;
  for (int64_t expert = 0; expert < layer->count; expert++) {
    ColiEntry *entry = &layer->entries[expert];
    if (!entry->guessed) continue;
    bool right = starts[expert + 1] > starts[expert];
    if (layer->judges_guesses && rows > 0) {
      stats->predicted++;
      stats->foreseen += right;
      float *doubt = &layer->doubt[entry->guessed - 1];
      if (entry->was_absent) *doubt += LEARNING_RATE * (!right - *doubt);
    }
    entry->wanted = false;
    entry->guessed = 0;
    if (!entry->slot || !entry->slot->fresh) continue;
    stats->used += right;
    stats->prefetched += right || !coli_slot_abandon(layer, entry->slot);
  }
}
