// The commands of an engine that was built with MPI.
#include "runtime/cluster/cluster.h"

#include "runtime/base/encoded.h"
#include "runtime/cluster/leader.h"
#include "runtime/cluster/offer.h"
#include "runtime/cluster/worker.h"

const bool coli_has_mpi = true;

static ColiEngine *take_part(ColiOptions *options, ColiError *error) {
  if (coli_link.rank == 0) return coli_leader_inspect(options, error);
  coli_work(options);
  return NULL;
}

ColiEngine *coli_cluster_inspect(ColiOptions *options, const char *version, ColiError *error) {
  if (!coli_link_open(version, options->ranks.timeout, error)) return NULL;
  if (coli_link.count > 1) return take_part(options, error);
  coli_link_close();
  return coli_offer_take_own(options, error) ? coli_engine_inspect(&coli_family, options, error) : NULL;
}

bool coli_cluster_await(ColiEngine *engine, ColiError *error) {
  return coli_link.count == 1 || coli_leader_survey(coli_leader_of(engine), error);
}

static void put_host(int rank) {
  printf(" host.%d=", rank);
  coli_put_encoded(stdout, coli_link.members[rank].host);
}

static void put_count(const char *key, int rank, int64_t count) { printf(" %s.%d=%lld", key, rank, (long long)count); }

void coli_cluster_print_ranks(const ColiRankOptions *ranks, const char *version, ColiError *error) {
  if (!coli_link_open(version, ranks->timeout, error)) return;
  if (coli_link.rank == 0) {
    printf("RANKS count=%d", coli_link.count);
    for (int rank = 0; rank < coli_link.count; rank++) {
      const ColiMember *member = &coli_link.members[rank];
      put_host(rank);
      put_count("free", rank, member->free_bytes);
      put_count("total", rank, member->total_bytes);
      put_count("cores", rank, member->cores);
      printf(" isa.%d=%s", rank, member->isa);
    }
    putchar('\n');
  }
  coli_link_close();
}

static void put_share(const ColiLeader *leader, int rank) {
  const ColiOffer *offer = &leader->ranks[rank].offer;
  int64_t experts = 0, bytes = 0, slots = 0, cache_bytes = 0;
  double heat = 0, all_heat = 0;
  for (int64_t i = 0; i < leader->engine->experts.layers.count; i++) {
    const ColiLeaderLayer *layer = &leader->layers[i];
    int64_t held = 0, largest = 0;
    for (int64_t expert = 0; expert < coli_experts_count(layer->experts); expert++) {
      int64_t size = 0;
      for (int part = 0; part < COLI_EXPERT_PARTS; part++)
        size += coli_source_bytes(&coli_expert_sources(layer->experts, expert)[part]);
      largest = coli_max(largest, size);
      double usage = (double)coli_experts_usage(layer->experts)[expert] + 1;
      all_heat += usage;
      if (leader->holders[layer->first_cell + expert] != rank) continue;
      held++;
      bytes += size;
      heat += usage;
    }
    int64_t kept = offer->cap ? coli_min(offer->cap, held) : held;
    experts += held;
    slots = coli_max(slots, kept);
    cache_bytes += kept * largest;
  }
  put_host(rank);
  printf(" isa.%d=%s heat.%d=%.4f", rank, offer->isa, rank, heat / all_heat);
  put_count("threads", rank, offer->threads);
  put_count("slots", rank, slots);
  put_count("experts", rank, experts);
  put_count("expert_bytes", rank, bytes);
  put_count("cache_bytes", rank, cache_bytes);
}

void coli_cluster_print_placement(ColiOptions options, const ColiHistoryOptions *history, const char *version,
                                  ColiError *error) {
  ColiEngine *engine = coli_link_open(version, options.ranks.timeout, error) ? take_part(&options, error) : NULL;
  ColiLeader *leader = engine ? coli_leader_of(engine) : NULL;
  if (leader && coli_history_read(engine, history, error) && coli_leader_deal(leader, error)) {
    printf("CLUSTER ranks=%d layers=%lld fingerprint=%016llx", coli_link.count, (long long)engine->experts.layers.count,
           (unsigned long long)leader->ranks[0].offer.fingerprint);
    for (int rank = 0; rank < coli_link.count; rank++) put_share(leader, rank);
    putchar('\n');
  }
  coli_engine_close(engine);
}
