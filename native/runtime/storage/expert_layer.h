// What the files of the expert store share. Readers see only a slot's `load` and the memory that it names.
#pragma once

#include "runtime/storage/expert_store.h"

typedef struct ColiSlot ColiSlot;

typedef struct {
  ColiSource sources[COLI_EXPERT_PARTS];
  ColiSlot *slot; // NULL while on disk
  float heat;     // its tokens, each counting less with age. The coldest expert is evicted.
  bool pinned;
  bool wanted;     // by the batch, until it is released; or by look-ahead, until the batch comes
  uint8_t guessed; // 1 + its rank among look-ahead's guesses, or 0
  bool was_absent; // when it was guessed
} ColiEntry;

struct ColiSlot {
  ColiExpert weights;
  ColiEntry *holds;
  ColiEntry *displaced; // what it held before the load, and still does if no piece begins
  bool loading;         // until `load` is done and has been looked at
  bool fresh;           // it was read for the visit that is on or comes next
  ColiLoad load;
};

struct ColiExperts {
  ColiExpertStore *store;
  ColiExperts *next;
  int64_t number, count, slot_count;
  int64_t part_bytes[COLI_EXPERT_PARTS]; // of the largest expert
  bool mixed;
  ColiSlot *slots;
  uint64_t *usage;
  // The visit: requested[0, leased) are done with, [leased, placed) have a slot, and the rest wait for one.
  int32_t *requested;
  int64_t leased, placed, request_count;
  // Look-ahead.
  _Alignas(16) char router[COLI_ROUTER_BYTES];
  float doubt[COLI_MAX_GUESSES]; // by rank: the recent share of absent experts that were guessed in vain
  bool judges_guesses;
  ColiEntry entries[];
};

static inline bool coli_layer_streams(const ColiExperts *layer) { return layer->slot_count < layer->count; }

// expert_slots.c

// Reads the expert now, on the computing threads. A failure leaves the slot empty.
bool coli_slot_fill(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, ColiError *error);
// Hands the read to the readers; without any, it is left for coli_slot_finish.
void coli_slot_start(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, bool urgent);
// For a load that is done. If it failed, the expert is read again, which either works or says why not.
bool coli_slot_finish(ColiExperts *layer, ColiSlot *slot, ColiError *error);
// For a load that nobody waits for: if it is done, the slot keeps a whole expert or none.
void coli_slot_reap(ColiSlot *slot);
// Gives up the load of an expert that isn't wanted. True if the disk was spared all of it.
bool coli_slot_abandon(ColiExperts *layer, ColiSlot *slot);
// The slot to evict from, or NULL. `draining` receives how many more are held up by abandoned loads.
ColiSlot *coli_slot_coldest(ColiExperts *layer, int64_t *draining);
// Ends the layer's visit and guesses, and waits until no reader is left in its slots.
void coli_layer_settle(ColiExperts *layer);

// look_ahead.c

// Scores the guesses against the batch that has come, and abandons the wrong ones.
void coli_judge_guesses(ColiExperts *layer, const int32_t *starts, int64_t rows);
