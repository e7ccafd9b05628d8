// One batch's visit to a layer. Its experts that are in memory are held until they have been used, so none is read
// twice; the others load into the coldest slots, and take more of them as those are released.
#include <math.h>

#include "runtime/storage/expert_layer.h"

// What is left of an expert's heat after one token. `npm run bench:cache` compares the result with other policies.
static const float COOLING = 0.95f;
// Loads under way. More would only evict experts that are worth keeping.
enum { WINDOW = 16 };

static void warm(ColiExperts *layer, const int32_t *starts, int64_t rows) {
  if (rows == 0) return;
  // As if an expert's tokens were spread evenly over the batch.
  float left = powf(COOLING, (float)rows), gain = (1 - left) / (1 - COOLING) / (float)rows;
  for (int64_t expert = 0; expert < layer->count; expert++) {
    float heat = layer->entries[expert].heat * left + (float)(starts[expert + 1] - starts[expert]) * gain;
    layer->entries[expert].heat = heat < 1e-30f ? 0 : heat;
  }
}

static void swap(int32_t *a, int32_t *b) {
  int32_t kept = *a;
  *a = *b;
  *b = kept;
}

// The coldest first, so that the hottest are the ones left in the cache.
static ColiEntry *next_to_place(ColiExperts *layer) {
  int32_t *first = layer->requested + layer->placed++;
  for (int32_t *other = first + 1; other < layer->requested + layer->request_count; other++) {
    if (layer->entries[*other].heat < layer->entries[*first].heat) swap(other, first);
  }
  return &layer->entries[*first];
}

static void start_loads(ColiExperts *layer) {
  int64_t under_way = 0;
  for (int64_t i = layer->leased; i < layer->placed; i++) under_way += layer->entries[layer->requested[i]].slot->fresh;
  for (; under_way < WINDOW && layer->placed < layer->request_count; under_way++) {
    ColiSlot **slot = coli_slot_coldest(layer);
    if (!slot) return;
    coli_slot_start(layer, *slot, next_to_place(layer), true);
  }
}

void coli_experts_request(ColiExperts *layer, const int32_t *starts, int64_t rows) {
  layer->leased = layer->placed = layer->request_count = 0;
  for (int32_t expert = 0; expert < layer->count; expert++) {
    if (starts[expert + 1] == starts[expert]) continue;
    layer->usage[expert] += (uint64_t)(starts[expert + 1] - starts[expert]);
    ColiEntry *entry = &layer->entries[expert];
    if (entry->holder) {
      layer->store->stats.delegated++;
      continue;
    }
    layer->requested[layer->request_count++] = expert;
    entry->wanted = true;
    if (entry->slot) swap(&layer->requested[layer->placed++], &layer->requested[layer->request_count - 1]);
  }
  if (!coli_layer_streams(layer)) return;
  warm(layer, starts, rows);
  if (layer->fits_spares) coli_judge_guesses(layer, rows);
  start_loads(layer);
}

static int64_t lease_ready(ColiExperts *layer, ColiLease *leases, int64_t most, ColiError *error) {
  ColiStoreStats *stats = &layer->store->stats;
  // While experts wait for a slot, short waves free one sooner.
  if (layer->placed < layer->request_count) most = coli_min(most, coli_ceil_div(layer->placed - layer->leased, 4));
  int64_t count = 0;
  for (int64_t i = layer->leased; i < layer->placed && count < most; i++) {
    ColiSlot *slot = layer->entries[layer->requested[i]].slot;
    if (slot->loading && !slot->load.done) continue;
    if (slot->loading && !coli_slot_finish(layer, slot, error)) return 0;
    ++*(slot->fresh ? &stats->misses : &stats->hits);
    slot->fresh = false;
    leases[count++] = (ColiLease){layer->requested[i], &slot->weights};
    swap(&layer->requested[layer->leased++], &layer->requested[i]);
  }
  return count;
}

int64_t coli_experts_lease(ColiExperts *layer, ColiLease *leases, int64_t most, ColiError *error) {
  ColiExpertStore *store = layer->store;
  while (coli_ok(error) && layer->leased < layer->request_count) {
    int64_t ended = store->readers ? coli_readers_ended(store->readers) : 0;
    if (layer->placed < layer->request_count) start_loads(layer);
    int64_t count = lease_ready(layer, leases, most, error);
    if (count > 0) return count;
    if (!coli_ok(error)) break;
    double started = coli_os_seconds();
    coli_pool_rest(store->loader.pool);
    coli_readers_wait(store->readers, ended);
    store->stats.wait_seconds += coli_os_seconds() - started;
  }
  if (!coli_ok(error)) coli_store_settle(store);
  return 0;
}

void coli_expert_release(ColiExperts *layer, int32_t expert) {
  ColiEntry *entry = &layer->entries[expert];
  entry->wanted = false;
  if (entry->slot->borrowed) coli_slot_vacate(entry->slot);
}

const int32_t *coli_experts_requested(const ColiExperts *layer, int64_t *count) {
  *count = layer->request_count;
  return layer->requested;
}
