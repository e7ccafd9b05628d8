// What the files of the expert store share. Readers see only a slot's `load` and the memory that it names.
#pragma once

#include "runtime/storage/expert_store.h"

typedef struct {
  ColiSource sources[COLI_EXPERT_PARTS];
  ColiSlot *slot; // NULL while on disk
  float heat;     // its tokens, each counting less with age. The coldest expert is evicted.
  int16_t holder; // 0, or where the delegate has it
  bool pinned;
  bool wanted;     // by the batch, until it is released
  uint8_t guessed; // 1 + its rank among look-ahead's guesses, or 0
  bool was_absent; // when it was guessed
} ColiEntry;

struct ColiSlot {
  ColiExpert weights;
  ColiEntry *holds;
  bool loading;  // until `load` is done and has been looked at
  bool fresh;    // it was read for the visit that is on or comes next
  bool borrowed; // a spare that the visit uses, as the layer has no slot to give for it
  ColiLoad load;
};

struct ColiExperts {
  ColiExpertStore *store;
  ColiExperts *next;
  int64_t number, count, slot_count;
  int64_t own;                           // experts that the delegate doesn't have
  int64_t part_bytes[COLI_EXPERT_PARTS]; // of the largest expert
  bool mixed, apart;
  ColiSlot **slots;
  uint64_t *usage;
  // The visit: requested[0, leased) are done with, [leased, placed) have a slot, and the rest wait for one.
  int32_t *requested;
  int64_t leased, placed, request_count;
  // Look-ahead.
  _Alignas(16) char router[COLI_ROUTER_BYTES];
  float doubt[COLI_MAX_GUESSES]; // by rank: the recent share of absent experts that were guessed in vain
  bool fits_spares;              // it streams, look-ahead is on, and its experts have the size of the spare slots
  bool judges_guesses;
  ColiEntry entries[];
};

static inline bool coli_layer_streams(const ColiExperts *layer) { return layer->slot_count < layer->own; }

// expert_slots.c

// Reads the expert now, on the computing threads. A failure leaves the slot empty.
bool coli_slot_fill(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, ColiError *error);
// Hands the read to the readers; without any, it is left for coli_slot_finish.
void coli_slot_start(ColiExperts *layer, ColiSlot *slot, ColiEntry *entry, bool urgent);
// For a load that is done. If it failed, the expert is read again, which either works or says why not.
bool coli_slot_finish(ColiExperts *layer, ColiSlot *slot, ColiError *error);
void coli_slot_vacate(ColiSlot *slot);
// Empties the slot, though readers may still be at work in it. True if they had not begun.
bool coli_slot_abandon(ColiExpertStore *store, ColiSlot *slot);
void coli_slot_await(ColiExpertStore *store, const ColiSlot *slot);
// The layer's slot to evict from, or NULL.
ColiSlot **coli_slot_coldest(ColiExperts *layer);
// Ends every visit and guess, and waits until no reader is left in any slot.
void coli_store_settle(ColiExpertStore *store);

// look_ahead.c

// Once the batch's experts are `wanted`: scores the guesses, takes the right ones in and abandons the others.
void coli_judge_guesses(ColiExperts *layer, int64_t rows);
