// Reads the experts that a layer will probably be asked for, in the time that the drive has to spare. They go to the
// store's spare slots, so a wrong guess evicts nothing; a right one changes places with the layer's coldest slot.
// Each rank of guess is scored all the time, and is read only while it is mostly right.
#include "runtime/storage/delegate.h"
#include "runtime/storage/expert_layer.h"

static const float MOST_DOUBT = 0.5f, LEARNING_RATE = 1.0f / 16;

ColiExperts *coli_experts_ahead(const ColiExperts *layer) {
  const ColiDelegate *delegate = layer->store->delegate;
  ColiExperts *next = layer->next;
  return next && (next->fits_spares || (delegate && delegate->foresee && !next->apart)) ? next : NULL;
}

void *coli_experts_router(ColiExperts *layer) { return layer->router; }

static ColiSlot *free_spare(ColiExpertStore *store) {
  for (int i = 0; i < COLI_SPARE_SLOTS; i++) {
    ColiSlot *slot = store->spares[i];
    if (!slot->holds && (!slot->loading || slot->load.done)) return slot;
  }
  return NULL;
}

void coli_experts_prefetch(ColiExperts *layer, const int32_t *guesses, int64_t ranks, int64_t rows, bool whole_batch) {
  ColiDelegate *delegate = layer->store->delegate;
  if (delegate && delegate->foresee) delegate->foresee(delegate, layer, guesses, ranks, rows, whole_batch);
  if (!layer->fits_spares) return;
  layer->judges_guesses = whole_batch;
  for (int64_t i = 0; i < ranks * rows; i++) {
    ColiEntry *entry = &layer->entries[guesses[i]];
    if (entry->guessed || entry->holder) continue;
    entry->guessed = (uint8_t)(1 + i / rows);
    entry->was_absent = !entry->slot;
    // A large batch needs most experts, whichever rows they were guessed for.
    if (entry->slot || (whole_batch && layer->doubt[i / rows] > MOST_DOUBT)) continue;
    ColiSlot *spare = free_spare(layer->store);
    if (spare) coli_slot_start(layer, spare, entry, false);
  }
}

void coli_judge_guesses(ColiExperts *layer, int64_t rows) {
  ColiExpertStore *store = layer->store;
  for (ColiEntry *entry = layer->entries; entry < layer->entries + layer->count; entry++) {
    if (entry->guessed && layer->judges_guesses && rows > 0) {
      store->stats.predicted++;
      store->stats.foreseen += entry->wanted;
      float *doubt = &layer->doubt[entry->guessed - 1];
      if (entry->was_absent) *doubt += LEARNING_RATE * (!entry->wanted - *doubt);
    }
    entry->guessed = 0;
  }
  // A pass that failed may have left guesses for another layer, whose experts are not wanted now.
  for (ColiSlot **spare = store->spares; spare < store->spares + COLI_SPARE_SLOTS; spare++) {
    ColiSlot *slot = *spare;
    if (!slot->holds) continue;
    if (!slot->holds->wanted) {
      store->stats.prefetched += !coli_slot_abandon(store, slot);
      continue;
    }
    store->stats.prefetched++;
    store->stats.used++;
    coli_readers_hurry(store->readers, &slot->load);
    ColiSlot **coldest = coli_slot_coldest(layer);
    slot->borrowed = !coldest;
    if (!coldest) continue;
    coli_slot_vacate(*coldest);
    *spare = *coldest;
    *coldest = slot;
  }
}
