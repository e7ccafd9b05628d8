// An engine that was built without MPI.
#include "runtime/cluster/cluster.h"

const bool coli_has_mpi = false;

ColiEngine *coli_cluster_inspect(ColiOptions *options, const char *version, ColiError *error) {
  const ColiRankOptions *ranks = &options->ranks;
  if (!ranks->caps.count && !ranks->threads.count && ranks->timeout == 0)
    return coli_engine_inspect(&coli_family, options, error);
  coli_cluster_print_ranks(ranks, version, error);
  return NULL;
}

bool coli_cluster_await(ColiEngine *engine, ColiError *error) {
  (void)engine;
  return coli_ok(error);
}

void coli_cluster_print_ranks(const ColiRankOptions *ranks, const char *version, ColiError *error) {
  (void)ranks, (void)version;
  coli_fail(error, COLI_ERROR_UNSUPPORTED, "This engine was built without MPI. `coli build --mpi` builds one with it.");
}

void coli_cluster_print_placement(ColiOptions options, const ColiHistoryOptions *history, const char *version,
                                  ColiError *error) {
  (void)history;
  coli_cluster_print_ranks(&options.ranks, version, error);
}
