// Start-up: every rank inspects its own copy of the model, and rank 0 judges whether they can work together.
#pragma once

#include "runtime/cluster/wire.h"
#include "runtime/model/engine.h"

// Sets the cap and the threads to this rank's.
bool coli_offer_take_own(ColiOptions *options, ColiError *error);
// Every rank calls it. NULL if it fails, and then the offer has the error.
ColiEngine *coli_offer_prepare(ColiOffer *offer, ColiOptions *options);
// Refuses a rank that would not give rank 0's bits.
bool coli_offer_judge(const ColiOffer *own, const ColiOffer *other, int rank, ColiError *error);
// Passes on another rank's error, under its name.
bool coli_fail_for_rank(ColiError *error, int rank, const ColiError *cause);
