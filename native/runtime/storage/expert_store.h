// Routed experts, keyed by layer and expert. Each layer caches some in slots; the rest stay on disk.
// A leased expert is never evicted, so one slot a layer is enough. One thread at a time calls these functions.
#pragma once

#include "runtime/storage/source.h"

enum { COLI_GATE, COLI_UP, COLI_DOWN, COLI_EXPERT_PARTS };

typedef struct {
  ColiMatrix parts[COLI_EXPERT_PARTS];
} ColiExpert;

typedef struct ColiExperts ColiExperts; // one layer's

typedef struct {
  COLI_ARRAY(ColiExperts *) layers;
  ColiLoader loader;
  ColiArena arena;
  int64_t clock;        // counts leases, to find the least recently used slot
  int64_t hits, misses; // leases
} ColiExpertStore;

ColiExperts *coli_store_add_layer(ColiExpertStore *store, int64_t experts, ColiError *error);
int64_t coli_experts_count(const ColiExperts *layer);
// [COLI_EXPERT_PARTS], filled in before the store opens.
ColiSource *coli_expert_sources(ColiExperts *layer, int64_t expert);

// Gives each layer `cap` slots, or one for every expert if `cap` is 0. A layer that fits whole is loaded now.
// With `direct`, experts are read past the page cache, from the shards whose file system allows it.
bool coli_store_open(ColiExpertStore *store, const ColiLoader *loader, int64_t cap, bool direct, ColiError *error);
void coli_store_close(ColiExpertStore *store);

// How many experts of the layer can be leased at once.
int64_t coli_experts_slots(const ColiExperts *layer);
// Whether the layer's gate and up matrices differ in format. None is tiled then, so all of them can read floats.
bool coli_experts_are_mixed(const ColiExperts *layer);
bool coli_expert_is_resident(const ColiExperts *layer, int64_t expert);
// A hint that the expert will be leased soon.
void coli_expert_prefetch(const ColiExperts *layer, int64_t expert);
// Loads the expert if need be. NULL if that fails, or if every slot is leased.
const ColiExpert *coli_expert_lease(ColiExperts *layer, int64_t expert, ColiError *error);
void coli_expert_release(ColiExperts *layer, int64_t expert);
