// Routed experts, keyed by layer and expert. Each layer caches some in slots; the rest stay on disk.
// A leased expert is never evicted, so one slot a layer is enough. One thread at a time calls these functions.
#pragma once

#include "runtime/storage/readers.h"

typedef struct {
  ColiMatrix parts[COLI_EXPERT_PARTS];
} ColiExpert;

typedef struct ColiSlot ColiSlot;
typedef struct ColiExperts ColiExperts; // one layer's
typedef struct ColiDelegate ColiDelegate;

typedef enum { COLI_DIRECT_AUTO, COLI_DIRECT_ON, COLI_DIRECT_OFF } ColiDirect;

typedef struct {
  int64_t cap;        // slots a layer; 0 for all
  int64_t readers;    // threads that load experts beside the computing ones; 0 loads each when it is needed
  int64_t pilot;      // experts predicted for each token in the next layer; 0 for none, -1 for as many as it routes to
  ColiDirect direct;  // by default, only the layers that stream pass the page cache by
  double trim_mass;   // a token keeps its heaviest experts, up to this share of their weight; 0 keeps all
  int64_t trim_count; // and at most so many; 0 keeps all
} ColiStoreOptions;

// Since the store opened.
typedef struct {
  int64_t hits, misses;   // leases. One that look-ahead had to read is a miss.
  int64_t delegated;      // what would have been leases, of the delegate's experts
  int64_t picks, trimmed; // routes of tokens to experts, and those of them that were dropped
  double weight, trimmed_weight;
  int64_t predicted, foreseen;          // experts that look-ahead named, and those of them that were needed
  int64_t prefetched, used;             // experts that it began to read, and those of them that were needed
  int64_t link_bytes, link_round_trips; // of forward passes, to and from other ranks
  double wait_seconds;                  // for which computing stood still
} ColiStoreStats;

typedef struct {
  COLI_ARRAY(ColiExperts *) layers;
  ColiStoreOptions options;
  ColiStoreStats stats;
  ColiLoader loader; // of the layers that stream
  ColiReaders *readers;
  ColiDelegate *delegate;             // or NULL. The store closes it.
  ColiSlot *slots;                    // all of them, since layers trade theirs for spares
  ColiSlot *spares[COLI_SPARE_SLOTS]; // for look-ahead, or NULL
  ColiArena arena;
} ColiExpertStore;

// `number` counts dense layers too.
ColiExperts *coli_store_add_layer(ColiExpertStore *store, int64_t number, int64_t experts, ColiError *error);
// The last layer is visited on its own, as a draft head's is, so look-ahead passes it by.
void coli_store_set_apart(ColiExpertStore *store);
int64_t coli_experts_count(const ColiExperts *layer);
int64_t coli_experts_number(const ColiExperts *layer);
// [COLI_EXPERT_PARTS], filled in before the store opens.
ColiSource *coli_expert_sources(ColiExperts *layer, int64_t expert);
// [experts] Each token that is routed to an expert adds one. A history may be put there at any time.
uint64_t *coli_experts_usage(ColiExperts *layer);

// Before the store opens: leaves an expert to the delegate. `holder`, from 1 up, is the delegate's number for its
// place.
void coli_expert_hand_over(ColiExperts *layer, int64_t expert, int holder);
// 0 for the store's own.
int coli_expert_holder(const ColiExperts *layer, int64_t expert);

// A layer whose own experts all fit is loaded now.
bool coli_store_open(ColiExpertStore *store, const ColiLoader *loader, ColiStoreOptions options, ColiError *error);
void coli_store_close(ColiExpertStore *store);
// Between forward passes: loads the most used experts of the layers that stream, and keeps them instead of those pinned
// before. They take at most `bytes` and leave each layer a slot; with a negative `bytes`, a quarter of its slots.
bool coli_store_pin(ColiExpertStore *store, int64_t bytes, ColiError *error);
// For which an expert was being read.
double coli_store_disk_seconds(const ColiExpertStore *store);

typedef enum { COLI_ON_DISK, COLI_CACHED, COLI_PINNED, COLI_DELEGATED } ColiTier;
ColiTier coli_expert_tier(const ColiExperts *layer, int64_t expert);
// In memory.
int64_t coli_expert_bytes(const ColiExperts *layer);
// Whether the layer's gate and up matrices differ in format. None is tiled then, so all of them can read floats.
bool coli_experts_are_mixed(const ColiExperts *layer);

// A batch visits a layer: it asks for all its experts, leases and releases them as they arrive, and leaves.

typedef struct {
  int32_t expert;
  const ColiExpert *weights;
} ColiLease;

// Expert e has starts[e + 1] - starts[e] of the batch's tokens. The store's own are requested, and those
// that are missing begin to load.
void coli_experts_request(ColiExperts *layer, const int32_t *starts, int64_t rows);
// Leases up to `most` of the requested experts, and waits only if none is ready. Release them before the next call.
// 0 ends the visit: all have been leased, or `error` is set.
int64_t coli_experts_lease(ColiExperts *layer, ColiLease *leases, int64_t most, ColiError *error);
void coli_expert_release(ColiExperts *layer, int32_t expert);
// Those of the latest visit.
const int32_t *coli_experts_requested(const ColiExperts *layer, int64_t *count);

ColiExpertStore *coli_experts_store(ColiExperts *layer);
// The next layer with experts, if it streams, here or on another rank, and look-ahead is on.
ColiExperts *coli_experts_ahead(const ColiExperts *layer);
// Room in which a layer's kernel leaves its router, for the layer before it. It starts zeroed.
enum { COLI_ROUTER_BYTES = 160 };
void *coli_experts_router(ColiExperts *layer);
// guesses[rank][row] are likely to be requested next. Those of the ranks that have proved right are read meanwhile.
// `whole_batch` says that every row is there, so that the next request shows how good the guesses were.
void coli_experts_prefetch(ColiExperts *layer, const int32_t *guesses, int64_t ranks, int64_t rows, bool whole_batch);
