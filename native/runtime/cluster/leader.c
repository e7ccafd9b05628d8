#include "runtime/cluster/leader.h"

#include <stdlib.h>

#include "runtime/cluster/deal.h"
#include "runtime/cluster/offer.h"

static void order_all(ColiOrder order) {
  for (int rank = 1; rank < coli_link.count; rank++) coli_link_send(rank, &order, sizeof order);
}

static void dismiss(void) {
  order_all((ColiOrder){.kind = COLI_ORDER_LEAVE});
  coli_link_close();
}

bool coli_leader_deal(ColiLeader *leader, ColiError *error) {
  ColiHand *hands = coli_allocate(coli_link.count, sizeof *hands, error);
  for (int64_t i = 0; hands && i < leader->engine->experts.layers.count; i++) {
    const ColiLeaderLayer *layer = &leader->layers[i];
    int64_t experts = coli_experts_count(layer->experts);
    for (int rank = 0; rank < coli_link.count; rank++)
      hands[rank].slots = leader->ranks[rank].offer.cap ? leader->ranks[rank].offer.cap : experts;
    coli_deal(leader->holders + layer->first_cell, coli_experts_usage(layer->experts), experts, hands, coli_link.count,
              i);
  }
  free(hands);
  return coli_ok(error);
}

// The ranks then load their experts while this one loads the rest.
static bool attach(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  ColiLeader *leader = coli_leader_of(engine);
  if (!coli_leader_deal(leader, error)) return false;
  const ColiLeaderLayer *end = leader->layers + engine->experts.layers.count;
  for (const ColiLeaderLayer *layer = leader->layers; layer < end; layer++) {
    for (int64_t expert = 0; expert < coli_experts_count(layer->experts); expert++) {
      int holder = leader->holders[layer->first_cell + expert];
      if (holder) coli_expert_hand_over(layer->experts, expert, holder);
    }
  }
  ColiOrder order = {.kind = COLI_ORDER_PLACE};
  for (int rank = 1; rank < coli_link.count; rank++) {
    ColiMessage *out = &leader->ranks[rank].out;
    coli_message_add(out, &order, sizeof order);
    for (const ColiLeaderLayer *layer = leader->layers; layer < end; layer++)
      coli_message_add(out, coli_experts_usage(layer->experts),
                       coli_experts_count(layer->experts) * (int64_t)sizeof(uint64_t));
    coli_message_add(out, leader->holders, leader->cells * (int64_t)sizeof *leader->holders);
    coli_message_send(out, rank);
    coli_message_await(out);
  }
  if (options->store.pilot) leader->delegate.foresee = coli_dispatch_foresee;
  return true;
}

void coli_leader_take_reply(ColiLeader *leader, int rank, ColiError *error) {
  ColiReply *counts = &leader->ranks[rank].counts, reply = leader->ranks[rank].reply;
  ColiStoreStats *stats = &leader->engine->experts.stats;
  stats->hits += reply.hits - counts->hits;
  stats->misses += reply.misses - counts->misses;
  leader->engine->catalog.bytes_read += reply.bytes_read - counts->bytes_read;
  leader->engine->catalog.bytes_read_direct += reply.bytes_read_direct - counts->bytes_read_direct;
  *counts = reply;
  if (!reply.failed) return;
  ColiError cause;
  coli_link_receive(rank, &cause, sizeof cause);
  coli_fail_for_rank(error, rank, &cause);
}

static void take_report(ColiStoreStats *stats, ColiReport *last, ColiReport report) {
  stats->predicted += report.predicted - last->predicted;
  stats->foreseen += report.foreseen - last->foreseen;
  stats->prefetched += report.prefetched - last->prefetched;
  stats->used += report.used - last->used;
  *last = report;
}

bool coli_leader_survey(ColiLeader *leader, ColiError *error) {
  order_all((ColiOrder){.kind = COLI_ORDER_REPORT});
  bool streams = false;
  for (int rank = 1; rank < coli_link.count; rank++) {
    ColiRank *other = &leader->ranks[rank];
    ColiReport report = {0};
    coli_link_peek(rank);
    coli_message_add(&other->in, &other->reply, sizeof other->reply);
    coli_message_add(&other->in, &report, sizeof report);
    coli_message_add(&other->in, leader->survey, leader->cells);
    coli_message_expect(&other->in, rank);
    coli_message_await(&other->in);
    coli_leader_take_reply(leader, rank, error);
    if (other->reply.failed) continue;
    take_report(&leader->engine->experts.stats, &other->report, report);
    for (int64_t cell = 0; cell < leader->cells; cell++) {
      if (leader->holders[cell] != rank) continue;
      leader->tiers[cell] = leader->survey[cell];
      other->streams |= leader->survey[cell] == COLI_ON_DISK;
    }
    streams |= other->streams;
  }
  if (!streams) leader->delegate.foresee = NULL;
  return coli_ok(error);
}

static void survey(ColiDelegate *delegate) { coli_leader_survey((ColiLeader *)delegate, &(ColiError){0}); }

static ColiTier tier(const ColiDelegate *delegate, int64_t layer, int64_t expert) {
  const ColiLeader *leader = (const ColiLeader *)delegate;
  return (ColiTier)leader->tiers[leader->layers[layer].first_cell + expert];
}

static void pin(ColiDelegate *delegate, int64_t bytes) {
  (void)delegate;
  order_all((ColiOrder){.kind = COLI_ORDER_PIN, .pin_bytes = bytes});
}

static void describe(const ColiDelegate *delegate, FILE *output) {
  const ColiLeader *leader = (const ColiLeader *)delegate;
  const ColiStoreStats *all = &leader->engine->experts.stats;
  ColiReply own = {.hits = all->hits, .misses = all->misses, .bytes_read = leader->engine->catalog.bytes_read};
  ColiReport own_report = {.peak_rss_bytes = coli_os_peak_rss(), .used = all->used};
  for (int rank = 1; rank < coli_link.count; rank++) {
    own.hits -= leader->ranks[rank].counts.hits;
    own.misses -= leader->ranks[rank].counts.misses;
    own.bytes_read -= leader->ranks[rank].counts.bytes_read;
    own_report.used -= leader->ranks[rank].report.used;
  }
  fprintf(output, " cluster_ranks=%d cluster_wait_s=%.9f", coli_link.count, leader->wait_seconds);
  for (int rank = 0; rank < coli_link.count; rank++) {
    const ColiReply *counts = rank ? &leader->ranks[rank].counts : &own;
    const ColiReport *report = rank ? &leader->ranks[rank].report : &own_report;
    fprintf(output, " rank.%d.peak_rss_bytes=%lld", rank, (long long)report->peak_rss_bytes);
    fprintf(output, " rank.%d.pilot_used=%lld", rank, (long long)report->used);
    fprintf(output, " rank.%d.expert_hits=%lld", rank, (long long)counts->hits);
    fprintf(output, " rank.%d.expert_misses=%lld", rank, (long long)counts->misses);
    fprintf(output, " rank.%d.bytes_read=%lld", rank, (long long)counts->bytes_read);
  }
}

static void close_leader(ColiDelegate *delegate) {
  ColiLeader *leader = (ColiLeader *)delegate;
  for (int rank = 1; leader->ranks && rank < coli_link.count; rank++) {
    ColiRank *other = &leader->ranks[rank];
    coli_message_free(&other->out);
    coli_message_free(&other->in);
    coli_message_free(&other->guesses);
    free(other->picks.items);
  }
  dismiss();
  free(leader->ranks);
  free(leader->layers);
  free(leader->holders);
  free(leader->tiers);
  free(leader->survey);
  free(leader->sent_rows);
  free(leader);
}

static ColiLeader *open_leader(ColiEngine *engine, ColiError *error) {
  ColiLeader *leader = coli_allocate(1, sizeof *leader, error);
  if (!leader) return NULL;
  leader->delegate = (ColiDelegate){.begin = coli_dispatch_begin,
                                    .finish = coli_dispatch_finish,
                                    .close = close_leader,
                                    .pin = pin,
                                    .survey = survey,
                                    .tier = tier,
                                    .describe = describe};
  leader->engine = engine;
  engine->experts.delegate = &leader->delegate;
  leader->ranks = coli_allocate(coli_link.count, sizeof *leader->ranks, error);
  leader->layers = coli_allocate(engine->experts.layers.count, sizeof *leader->layers, error);
  for (int64_t i = 0; leader->layers && i < engine->experts.layers.count; i++) {
    leader->layers[i] = (ColiLeaderLayer){.experts = engine->experts.layers.items[i], .first_cell = leader->cells};
    leader->cells += coli_experts_count(leader->layers[i].experts);
  }
  leader->holders = coli_allocate(leader->cells, sizeof *leader->holders, error);
  leader->tiers = coli_allocate(leader->cells, 1, error);
  leader->survey = coli_allocate(leader->cells, 1, error);
  leader->sent_rows = coli_allocate(engine->chunk, sizeof *leader->sent_rows, error);
  return leader;
}

ColiEngine *coli_leader_inspect(ColiOptions *options, ColiError *error) {
  ColiOffer own = {0}, other;
  ColiEngine *engine = coli_offer_prepare(&own, options);
  if (!engine) coli_fail(error, (ColiErrorKind)own.error.kind, "%s", own.error.message);
  ColiLeader *leader = engine ? open_leader(engine, error) : NULL;
  if (coli_ok(error)) leader->ranks[0].offer = own;
  for (int rank = 1; rank < coli_link.count; rank++) {
    coli_link_receive(rank, &other, sizeof other);
    if (coli_ok(error) && coli_offer_judge(&own, &other, rank, error)) leader->ranks[rank].offer = other;
  }
  options->attach = attach;
  if (coli_ok(error)) return engine;
  if (!leader) dismiss();
  coli_engine_close(engine);
  return NULL;
}
