// One device's share of a batch's experts at one layer: a single submission, however many there are.
#pragma once

#include "kernels/expert/picks.h"
#include "runtime/vulkan/exchange.h"

typedef struct {
  ColiExchange exchange;
  int32_t active[COLI_MAX_EXPERTS_PER_LAYER]; // the experts that it is computing
  int64_t count;
} ColiExpertShare;

// Starts on the picks of the experts that `holder` has. `weights` are all the layer's, by number.
void coli_share_begin(ColiExpertShare *share, int holder, const ColiExpert *weights, ColiRun *run,
                      const ColiPicks *picks);
// Waits, and writes their rows of the results.
void coli_share_finish(ColiExpertShare *share, const ColiPicks *picks);
