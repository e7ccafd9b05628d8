// One model on several machines. Rank 0 is a whole engine, and the other ranks hold shares of its experts.
// An ordinary engine links absent.c. One that is built with MPI links the rest of this folder instead.
#pragma once

#include "runtime/history/history.h"

extern const bool coli_has_mpi;

// coli_engine_inspect, for an engine that may be one rank of several. It completes `options` for loading.
// On the other ranks it works for rank 0 until that closes its engine, and then answers NULL without an error.
ColiEngine *coli_cluster_inspect(ColiOptions *options, const char *version, ColiError *error);
// Once the engine is loaded: waits until the other ranks are.
bool coli_cluster_await(ColiEngine *engine, ColiError *error);

// The line RANKS: each rank's machine.
void coli_cluster_print_ranks(const ColiRankOptions *ranks, const char *version, ColiError *error);
// The line CLUSTER: where the experts would go.
void coli_cluster_print_placement(ColiOptions options, const ColiHistoryOptions *history, const char *version,
                                  ColiError *error);
