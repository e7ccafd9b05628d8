// Rank 0's side: the store's delegate, whose holders are the ranks.
#pragma once

#include "runtime/cluster/link.h"
#include "runtime/cluster/wire.h"
#include "runtime/model/engine.h"
#include "runtime/storage/delegate.h"

typedef struct {
  ColiOffer offer;
  bool streams;      // some of its experts are on disk
  ColiReply counts;  // as of its last reply
  ColiReport report; // and of the last survey
  // The exchange under way.
  ColiOrder order;
  ColiReply reply;
  ColiMessage out, in, guesses;
  COLI_ARRAY(ColiPick) picks;
  bool expects_visit; // it has guesses, which the next layer's order shows right or wrong
} ColiRank;

typedef struct {
  ColiExperts *experts;
  int64_t first_cell; // of all layers' experts in a row
  bool knows_biases;
  ColiBiasNumbers biases;
} ColiLeaderLayer;

typedef struct {
  ColiDelegate delegate;
  ColiEngine *engine;
  ColiRank *ranks; // [coli_link.count]
  ColiLeaderLayer *layers;
  int64_t cells;
  int32_t *holders;        // [cells]
  uint8_t *tiers, *survey; // [cells] where the holders had them at the last survey, and one rank's answer
  int32_t *sent_rows;      // [chunk] a row's place among those that go to one rank, or -1
  double wait_seconds;
  struct {
    ColiOrder order;
    int32_t experts[COLI_MAX_GUESSES * COLI_MAX_SLOTS];
  } guesses;
} ColiLeader;

static inline ColiLeader *coli_leader_of(ColiEngine *engine) { return (ColiLeader *)engine->experts.delegate; }

// Rank 0's part of start-up. The engine that it answers has the leader, and closes the link with itself.
ColiEngine *coli_leader_inspect(ColiOptions *options, ColiError *error);
// Fills `holders`, by the store's usage counts.
bool coli_leader_deal(ColiLeader *leader, ColiError *error);
// Waits until the ranks have obeyed all orders, and notes their counters and tiers.
bool coli_leader_survey(ColiLeader *leader, ColiError *error);
// For a reply that has arrived: adds the rank's gains to the engine's counters, and takes its error.
void coli_leader_take_reply(ColiLeader *leader, int rank, ColiError *error);

// dispatch.c: the delegate's part in a forward pass.
void coli_dispatch_begin(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks);
void coli_dispatch_finish(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks);
void coli_dispatch_foresee(ColiDelegate *delegate, const ColiExperts *layer, const int32_t *guesses, int64_t ranks,
                           int64_t rows, bool whole_batch);

static inline int32_t coli_leader_layer(const ColiLeader *leader, const ColiExperts *experts) {
  int32_t layer = 0;
  while (leader->layers[layer].experts != experts) layer++;
  return layer;
}
