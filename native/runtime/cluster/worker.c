#include "runtime/cluster/worker.h"

#include <stdlib.h>

#include "kernels/expert/picks.h"
#include "runtime/cluster/link.h"
#include "runtime/cluster/offer.h"
#include "runtime/cluster/pulse.h"

typedef void RunPicks(ColiRun *run, const ColiPicks *picks);
COLI_PER_ISA(RunPicks, coli_run_picks);

typedef struct {
  ColiEngine *engine;
  const ColiOptions *options;
  ColiError loading;
  ColiArena inbox, scratch; // they grow to the largest order
  ColiMessage in, out;
  COLI_ARRAY(float *) biases;
} Worker;

// Makes an arena's buffers, which a smaller order finds there already.
static bool carve(ColiArena *arena, void **buffers, const int64_t *sizes, int count, ColiError *error) {
  ColiArena needed = {0};
  for (int i = 0; i < count; i++) coli_arena_reserve(&needed, sizes[i]);
  if (!arena->base || needed.size > arena->size) {
    coli_arena_free(arena);
    *arena = needed;
    if (!coli_arena_commit(arena, "a batch's activations", error)) return false;
  }
  coli_arena_rewind(arena);
  for (int i = 0; i < count; i++) buffers[i] = coli_arena_take(arena, sizes[i]);
  return true;
}

static const ColiOrder *next_order(Worker *worker) {
  int64_t bytes = coli_link_peek(0);
  void *order;
  if (!carve(&worker->inbox, &order, &bytes, 1, &(ColiError){0})) coli_pulse_lose(coli_link.rank, "ran out of memory");
  coli_message_add(&worker->in, order, bytes);
  coli_message_expect(&worker->in, 0);
  coli_message_await(&worker->in);
  return order;
}

static void reply(Worker *worker, const void *data, int64_t bytes, const ColiError *error) {
  const ColiEngine *engine = worker->engine;
  ColiReply head = {!coli_ok(error), engine->experts.stats.hits, engine->experts.stats.misses,
                    engine->catalog.bytes_read, engine->catalog.bytes_read_direct};
  coli_message_add(&worker->out, &head, sizeof head);
  if (!head.failed) coli_message_add(&worker->out, data, bytes);
  coli_message_send(&worker->out, 0);
  coli_message_await(&worker->out);
  if (head.failed) coli_link_send(0, error, sizeof *error);
}

static int64_t count_cells(const ColiExpertStore *store) {
  int64_t cells = 0;
  for (int64_t i = 0; i < store->layers.count; i++) cells += coli_experts_count(store->layers.items[i]);
  return cells;
}

static void place(Worker *worker, const ColiOrder *order) {
  ColiExpertStore *store = &worker->engine->experts;
  const uint64_t *usage = (const uint64_t *)(order + 1);
  const int32_t *holder = (const int32_t *)(usage + count_cells(store));
  for (int64_t i = 0; i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    for (int64_t expert = 0; expert < coli_experts_count(layer); expert++) {
      coli_experts_usage(layer)[expert] = *usage++;
      if (*holder++ != coli_link.rank) coli_expert_hand_over(layer, expert, 1);
    }
  }
  coli_store_open(store, &worker->engine->loader, worker->options->store, &worker->loading);
}

// Only a forward pass says which vectors are its experts' biases, so each is read when it is first named.
static const float *bias(Worker *worker, int64_t number, ColiError *error) {
  if (number < 0) return NULL;
  const ColiWeight *weight = &worker->engine->binder.weights.items[number];
  if (*weight->vector) return *weight->vector;
  float **kept = COLI_PUSH(&worker->biases, error);
  if (kept && (*kept = coli_allocate(coli_source_bytes(&weight->source), 1, error)) &&
      coli_source_load(&worker->engine->loader, &weight->source, *kept, error))
    *weight->vector = *kept;
  return *weight->vector;
}

static void work(Worker *worker, const ColiOrder *order) {
  ColiEngine *engine = worker->engine;
  ColiExperts *layer = engine->experts.layers.items[order->layer];
  const ColiPick *given = (const ColiPick *)(order + 1);
  int32_t starts[COLI_MAX_EXPERTS_PER_LAYER + 1];
  for (int32_t expert = 0, at = 0, experts = (int32_t)coli_experts_count(layer); expert <= experts; expert++) {
    while (at < order->count && given[at].expert < expert) at++;
    starts[expert] = at;
  }
  if (order->count == 0) { // it only tells look-ahead that its guesses were wrong
    coli_experts_request(layer, starts, order->batch_rows);
    return;
  }
  ColiError error = {0};
  const ColiMatrix *gate = &coli_expert_sources(layer, 0)[COLI_GATE].stored;
  enum { INDICES, PACKED, INNER, RESULTS, BUFFERS };
  int64_t count = order->count;
  int64_t sizes[] = {2 * count * (int64_t)sizeof(int32_t),
                     order->rows * coli_input_row_bytes(COLI_INPUT_BY_32, gate->columns),
                     count * coli_inner_row_bytes(gate->rows), count * gate->columns * (int64_t)sizeof(float)};
  void *buffers[BUFFERS] = {0};
  ColiBiasNumbers named = order->biases;
  ColiBiases biases = {bias(worker, named.gate, &error), bias(worker, named.up, &error),
                       bias(worker, named.down, &error), named.up_first, named.step};
  if (coli_ok(&error) && carve(&worker->scratch, buffers, sizes, BUFFERS, &error)) {
    int32_t *numbers = buffers[INDICES], *rows = numbers + count;
    for (int32_t i = 0; i < count; i++) numbers[i] = i, rows[i] = given[i].row;
    ColiRun run = {.pool = engine->loader.pool,
                   .error = &error,
                   .exact = engine->binder.exact,
                   .rows = order->rows,
                   .packed = buffers[PACKED]};
    ColiPicks picks = {.experts = layer,
                       .in = (const float *)(given + count),
                       .width = gate->columns,
                       .activation = order->activation,
                       .biases = biases,
                       .starts = starts,
                       .sorted_picks = numbers,
                       .sorted_rows = rows,
                       .inner = buffers[INNER],
                       .results = buffers[RESULTS]};
    coli_experts_request(layer, starts, order->batch_rows);
    coli_run_picks_by_isa[engine->isa](&run, &picks);
  }
  reply(worker, buffers[RESULTS], sizes[RESULTS], &error);
}

static void pin(Worker *worker, int64_t bytes) {
  ColiError error = {0};
  if (coli_ok(&worker->loading) && !coli_store_pin(&worker->engine->experts, bytes, &error))
    fprintf(stderr, "Rank %d: %s Some experts were not pinned.\n", coli_link.rank, error.message);
}

static void report(Worker *worker) {
  const ColiExpertStore *store = &worker->engine->experts;
  ColiError error = worker->loading;
  int64_t bytes = (int64_t)sizeof(ColiReport) + count_cells(store);
  void *data = NULL;
  if (coli_ok(&error) && carve(&worker->scratch, &data, &bytes, 1, &error)) {
    const ColiStoreStats *stats = &store->stats;
    *(ColiReport *)data =
        (ColiReport){coli_os_peak_rss(), stats->predicted, stats->foreseen, stats->prefetched, stats->used};
    uint8_t *tier = (uint8_t *)data + sizeof(ColiReport);
    for (int64_t i = 0; i < store->layers.count; i++) {
      for (int64_t expert = 0; expert < coli_experts_count(store->layers.items[i]); expert++)
        *tier++ = (uint8_t)coli_expert_tier(store->layers.items[i], expert);
    }
  }
  reply(worker, data, bytes, &error);
}

static bool obey(Worker *worker, const ColiOrder *order) {
  switch ((ColiOrderKind)order->kind) {
  case COLI_ORDER_PLACE: place(worker, order); break;
  case COLI_ORDER_WORK: work(worker, order); break;
  case COLI_ORDER_FORESEE:
    coli_experts_prefetch(worker->engine->experts.layers.items[order->layer], (const int32_t *)(order + 1),
                          order->count, order->rows, order->whole_batch);
    break;
  case COLI_ORDER_PIN: pin(worker, order->pin_bytes); break;
  case COLI_ORDER_REPORT: report(worker); break;
  case COLI_ORDER_LEAVE: return false;
  }
  return true;
}

void coli_work(ColiOptions *options) {
  ColiOffer offer = {0};
  Worker worker = {.engine = coli_offer_prepare(&offer, options), .options = options};
  coli_link_send(0, &offer, sizeof offer);
  while (obey(&worker, next_order(&worker))) continue;
  coli_engine_close(worker.engine);
  for (int64_t i = 0; i < worker.biases.count; i++) free(worker.biases.items[i]);
  free(worker.biases.items);
  coli_arena_free(&worker.inbox);
  coli_arena_free(&worker.scratch);
  coli_message_free(&worker.in);
  coli_message_free(&worker.out);
  coli_link_close();
}
