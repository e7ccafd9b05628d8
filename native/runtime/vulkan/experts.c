#include "runtime/vulkan/experts.h"

#include "runtime/vulkan/products.h"

typedef struct {
  ColiExpertShare *share;
  const ColiExpert *weights;
  const ColiPicks *picks;
  ColiJobList list;
  ColiGatedProduct product;
  ColiDeviceExpert *table; // in the order of the active experts
  ColiJob *jobs;           // where the next list begins
} Batch;

static int64_t picks_of(const ColiPicks *picks, int32_t expert) {
  return picks->starts[expert + 1] - picks->starts[expert];
}

static bool same_formats(const ColiExpert *a, const ColiExpert *b) {
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
    const ColiMatrix *x = &a->parts[part], *y = &b->parts[part];
    if (x->format != y->format || x->group != y->group || x->scale_bytes != y->scale_bytes) return false;
  }
  return true;
}

// A pipeline reads one format, so a list takes the active experts from `first` on that are like it. They move to the
// front, and the answer is where the others begin.
static int64_t record_list(Batch *batch, int64_t first) {
  ColiExpertShare *share = batch->share;
  const ColiExpert *like = &batch->weights[share->active[first]];
  const ColiMatrix *parts = like->parts;
  int64_t end = first, inner = parts[COLI_GATE].rows;
  batch->list.count = 0;
  for (int64_t i = first; i < share->count; i++) {
    int32_t expert = share->active[i];
    const ColiMatrix *own = batch->weights[expert].parts;
    if (!same_formats(&batch->weights[expert], like)) continue;
    ColiBiases biases = coli_expert_biases(batch->picks, expert, inner);
    batch->table[end] =
        (ColiDeviceExpert){own[COLI_GATE].address, own[COLI_UP].address, own[COLI_DOWN].address,
                           coli_exchange_put_biases(&share->exchange, biases, inner, batch->picks->width)};
    for (int64_t done = 0, all = picks_of(batch->picks, expert); done < all; done += batch->list.job_tokens) {
      batch->jobs[batch->list.count++] = (ColiJob){(uint32_t)end, (uint32_t)(batch->picks->starts[expert] + done),
                                                   (uint32_t)coli_min(batch->list.job_tokens, all - done)};
    }
    share->active[i] = share->active[end];
    share->active[end++] = expert;
  }
  batch->product.gate = &parts[COLI_GATE];
  batch->product.up = &parts[COLI_UP];
  batch->product.down = &parts[COLI_DOWN];
  coli_record_experts(share->exchange.stream, &batch->product, &batch->list);
  batch->jobs += batch->list.count;
  batch->list.jobs += (uint64_t)batch->list.count * sizeof(ColiJob);
  return end;
}

void coli_share_begin(ColiExpertShare *share, int holder, const ColiExpert *weights, ColiRun *run,
                      const ColiPicks *picks) {
  int64_t experts = coli_experts_count(picks->experts), job_tokens = coli_job_tokens(run->rows, picks->top_k, experts);
  int64_t jobs = 0;
  share->count = 0;
  for (int32_t expert = 0; expert < experts; expert++) {
    if (!picks_of(picks, expert) || coli_expert_holder(picks->experts, expert) != holder) continue;
    share->active[share->count++] = expert;
    jobs += coli_ceil_div(picks_of(picks, expert), job_tokens);
  }
  if (share->count == 0) return;

  ColiExchange *exchange = &share->exchange;
  int64_t all = run->rows * picks->top_k, inner = weights[*share->active].parts[COLI_GATE].rows;
  ColiExchangeBytes bytes = {
      .inputs = coli_exchange_room(run->rows * picks->width, sizeof(float)) + coli_exchange_room(all, sizeof(int32_t)) +
                coli_exchange_room(share->count, sizeof(ColiDeviceExpert)) + coli_exchange_room(jobs, sizeof(ColiJob)) +
                share->count * coli_exchange_bias_room(picks->biases, inner, picks->width),
      .inner = coli_exchange_room(all * inner, sizeof(float)),
      .results = coli_exchange_room(all * picks->width, sizeof(float))};
  if (!coli_exchange_begin(exchange, bytes, run->error)) {
    share->count = 0;
    return;
  }
  Batch batch = {
      .share = share,
      .weights = weights,
      .picks = picks,
      .list = {.top_k = picks->top_k, .job_tokens = job_tokens},
      .product = {.out = exchange->out, .inner = exchange->inner, .activation = picks->activation, .bias_step = 1}};
  batch.product.in = coli_exchange_put(exchange, picks->in, run->rows * picks->width, sizeof(float));
  batch.list.picks = coli_exchange_put(exchange, picks->sorted_picks, all, sizeof(int32_t));
  batch.table = coli_exchange_take(exchange, share->count, sizeof(ColiDeviceExpert), &batch.list.experts);
  batch.jobs = coli_exchange_take(exchange, jobs, sizeof(ColiJob), &batch.list.jobs);
  for (int64_t first = 0; first < share->count;) first = record_list(&batch, first);
  coli_stream_submit(exchange->stream);
}

void coli_share_finish(ColiExpertShare *share, const ColiPicks *picks) {
  if (share->count == 0 || !coli_stream_wait(share->exchange.stream)) return;
  for (const int32_t *expert = share->active; expert < share->active + share->count; expert++) {
    for (int64_t at = picks->starts[*expert]; at < picks->starts[*expert + 1]; at++) {
      int64_t offset = picks->sorted_picks[at] * picks->width;
      memcpy(picks->results + offset, share->exchange.results + offset, (size_t)picks->width * sizeof(float));
    }
  }
}
