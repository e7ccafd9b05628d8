// Which rank has which of a layer's experts.
#pragma once

#include "runtime/base/util.h"

typedef struct {
  int64_t slots; // the experts that it can keep in memory
  int64_t count; // and those that it gets
  double heat;   // what the deal balances
} ColiHand;

// The hottest experts fill the ranks' slots, each going where there is least heat so far, so that the ranks have equal
// work. The rest will be read from disk, and are dealt in the same way over all ranks, so that their drives have too.
// Ties go round the ranks from `first`, which should differ from layer to layer.
void coli_deal(int32_t *ranks, const uint64_t *usage, int64_t experts, ColiHand *hands, int hand_count, int64_t first);
