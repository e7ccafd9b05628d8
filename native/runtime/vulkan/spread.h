// Which experts go to which device. The planner repeats this arithmetic.
#pragma once

#include "runtime/storage/expert_store.h"

typedef struct {
  uint64_t heat;
  int32_t layer, expert; // the layer's place in the store
  int device;            // or -1
} ColiExpertPlace;

int64_t coli_expert_vram_bytes(ColiExperts *layer, int64_t expert);

// All `count` of the store's experts, hottest first; among equals, expert 0 of every layer, then expert 1. Each in turn
// takes its bytes from the `room` of the device that has the least of its layer's heat so far, so that the devices
// share every layer's work. The first that fits nowhere ends it. Released with free().
ColiExpertPlace *coli_spread_experts(const ColiExpertStore *store, int64_t count, int64_t *room, int devices,
                                     ColiError *error);
