// A layer's work goes out in one message to each rank that has any, with each row once, and comes back in one.
// Results return a row for each pick, unweighted: summing some of them elsewhere would change the order of the sum.
#include "runtime/cluster/leader.h"

static int64_t number_of(const ColiBinder *binder, const float *vector, ColiError *error) {
  if (!vector) return -1;
  for (int64_t i = 0; i < binder->weights.count; i++) {
    const ColiWeight *weight = &binder->weights.items[i];
    if (weight->vector && *weight->vector == vector) return i;
  }
  coli_fail(error, COLI_ERROR_UNSUPPORTED, "These experts' biases are not tensors, so other ranks can't read them.");
  return -1;
}

static void learn_biases(const ColiBinder *binder, ColiLeaderLayer *layer, ColiBiases biases, ColiError *error) {
  layer->biases = (ColiBiasNumbers){number_of(binder, biases.gate, error), number_of(binder, biases.up, error),
                                    number_of(binder, biases.down, error), biases.up_first, biases.step};
  layer->knows_biases = coli_ok(error);
}

static bool list_picks(ColiRank *other, int rank, const ColiPicks *picks, ColiError *error) {
  other->picks.count = 0;
  for (int32_t expert = 0, count = (int32_t)coli_experts_count(picks->experts); expert < count; expert++) {
    if (picks->starts[expert] == picks->starts[expert + 1] || coli_expert_holder(picks->experts, expert) != rank)
      continue;
    for (int32_t at = picks->starts[expert]; at < picks->starts[expert + 1]; at++) {
      ColiPick *pick = COLI_PUSH(&other->picks, error);
      if (!pick) return false;
      *pick = (ColiPick){expert, at}; // until send_work has numbered the rows
    }
  }
  return true;
}

// Answers the bytes that go there and back.
static int64_t send_work(ColiLeader *leader, int rank, ColiOrder order, const ColiPicks *picks) {
  ColiRank *other = &leader->ranks[rank];
  ColiPick *first = other->picks.items;
  int64_t count = other->picks.count, row_bytes = picks->width * (int64_t)sizeof(float), bytes = 0;
  int32_t *places = leader->sent_rows;
  memset(places, -1, (size_t)order.batch_rows * sizeof *places);
  if (count > 0) coli_message_add(&other->in, &other->reply, sizeof other->reply);
  for (int64_t i = 0; i < count; i++) {
    coli_message_add(&other->in, picks->results + picks->sorted_picks[first[i].row] * picks->width, row_bytes);
    first[i].row = picks->sorted_rows[first[i].row];
    places[first[i].row] = 0;
  }
  if (count > 0) bytes += coli_message_expect(&other->in, rank);

  coli_message_add(&other->out, &other->order, sizeof other->order);
  coli_message_add(&other->out, first, count * (int64_t)sizeof *first);
  for (int32_t row = 0; row < order.batch_rows; row++) {
    if (places[row] < 0) continue;
    places[row] = order.rows++;
    coli_message_add(&other->out, picks->in + row * picks->width, row_bytes);
  }
  for (int64_t i = 0; i < count; i++) first[i].row = places[first[i].row];
  order.count = (int32_t)count;
  other->order = order;
  return bytes + coli_message_send(&other->out, rank);
}

void coli_dispatch_begin(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks) {
  ColiLeader *leader = (ColiLeader *)delegate;
  ColiStoreStats *stats = &leader->engine->experts.stats;
  int32_t number = coli_leader_layer(leader, picks->experts);
  ColiLeaderLayer *layer = &leader->layers[number];
  if (!layer->knows_biases) learn_biases(&leader->engine->binder, layer, picks->biases, run->error);
  ColiOrder order = {.kind = COLI_ORDER_WORK,
                     .layer = number,
                     .batch_rows = (int32_t)run->rows,
                     .activation = picks->activation,
                     .biases = layer->biases};
  bool asked = false;
  for (int rank = 1; rank < coli_link.count && coli_ok(run->error); rank++) {
    ColiRank *other = &leader->ranks[rank];
    if (!list_picks(other, rank, picks, run->error) || (other->picks.count == 0 && !other->expects_visit)) continue;
    stats->link_bytes += send_work(leader, rank, order, picks);
    other->expects_visit = false;
    asked |= other->picks.count > 0;
  }
  stats->link_round_trips += asked;
  // MPI moves a long message only while its sender calls it, so the ranks could not start before this one had ended.
  double started = coli_os_seconds();
  for (int rank = 1; rank < coli_link.count; rank++) coli_message_await(&leader->ranks[rank].out);
  leader->wait_seconds += coli_os_seconds() - started;
}

void coli_dispatch_finish(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks) {
  (void)picks;
  ColiLeader *leader = (ColiLeader *)delegate;
  double started = coli_os_seconds();
  for (int rank = 1; rank < coli_link.count; rank++) {
    if (!leader->ranks[rank].in.pending) continue;
    coli_message_await(&leader->ranks[rank].in);
    coli_leader_take_reply(leader, rank, run->error);
  }
  leader->wait_seconds += coli_os_seconds() - started;
}

// A rank's drive has nothing to do while rank 0 runs the next layer's mixer.
void coli_dispatch_foresee(ColiDelegate *delegate, const ColiExperts *layer, const int32_t *guesses, int64_t ranks,
                           int64_t rows, bool whole_batch) {
  ColiLeader *leader = (ColiLeader *)delegate;
  int64_t count = ranks * rows, bytes = count * (int64_t)sizeof *guesses;
  for (int rank = 1; rank < coli_link.count; rank++) coli_message_await(&leader->ranks[rank].guesses);
  leader->guesses.order = (ColiOrder){.kind = COLI_ORDER_FORESEE,
                                      .layer = coli_leader_layer(leader, layer),
                                      .count = (int32_t)ranks,
                                      .rows = (int32_t)rows,
                                      .whole_batch = whole_batch};
  memcpy(leader->guesses.experts, guesses, (size_t)bytes);
  for (int64_t i = 0; i < count; i++) {
    int rank = coli_expert_holder(layer, guesses[i]);
    ColiRank *other = &leader->ranks[rank];
    if (!other->streams || other->guesses.pending) continue;
    coli_message_add(&other->guesses, &leader->guesses, (int64_t)sizeof(ColiOrder) + bytes);
    leader->engine->experts.stats.link_bytes += coli_message_send(&other->guesses, rank);
    other->expects_visit = true;
  }
}
