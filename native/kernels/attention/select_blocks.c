// A query is one head of one row. A batch of a span's queries goes through the keys together and keeps only its best
// blocks, so no scratch grows with the context. Their order is total, so sharing blocks among threads changes nothing.
#include "kernels/attention/select_blocks.h"

#include <math.h>

#include "kernels/matmul/strip.h"
#include "kernels/simd.h"
#include "runtime/base/sort.h"

enum { BATCH_QUERIES = 24, MAX_SHARES = 8, SHARE_TOKENS = 1024 };

typedef struct {
  float score;
  int32_t block;
} Scored;

typedef struct {
  int64_t counts[BATCH_QUERIES];
  Scored items[COLI_MAX_SELECTED]; // [queries][keep], best first
} Best;

typedef struct {
  const ColiRun *run;
  int32_t *lists;
  ColiBlockIndexing indexing;
  int64_t batch_queries;
  const ColiSpan *span;
  int64_t batch, shares; // when one batch is shared among threads
  Best *best;
} Selecting;

typedef struct {
  int64_t first, count; // queries
} Batch;

static Batch batch_of(const Selecting *job, int64_t batch) {
  int64_t heads = job->indexing.heads, before = batch * job->batch_queries;
  return (Batch){job->span->row * heads + before, coli_min(job->batch_queries, job->span->rows * heads - before)};
}

static int64_t visible(const Selecting *job, int64_t query) {
  return job->run->positions[query / job->indexing.heads] + 1;
}

static bool better(Scored a, Scored b) { return a.score > b.score || (a.score == b.score && a.block < b.block); }

static void offer(Best *best, int64_t n, int64_t keep, Scored item) {
  Scored *items = best->items + n * keep;
  int64_t at = best->counts[n];
  best->counts[n] += at < keep;
  for (; at > 0 && better(item, items[at - 1]); at--) {
    if (at < keep) items[at] = items[at - 1];
  }
  if (at < keep) items[at] = item;
}

// The block is a matrix of keys, and the queries are its tokens.
static void score_block(const Selecting *job, Batch batch, int64_t first, float *scores) {
  const ColiState *cache = job->indexing.keys;
  ColiMatrix keys = {.format = cache->format,
                     .rows = coli_min(job->indexing.tokens, visible(job, batch.first + batch.count - 1) - first),
                     .columns = cache->entry_values,
                     .data = coli_state_entry(job->span, cache, first)};
  ColiInput input = coli_float_input(job->indexing.q, keys.columns);
  ColiTokens queries;
  coli_gather_tokens(&queries, input, NULL, batch.first, batch.first + batch.count);
  for (int64_t n = 0; n < batch.count; n++) scores[n] = -INFINITY;
  for (int64_t row = 0; row < keys.rows; row += COLI_STRIP_ROWS) {
    _Alignas(64) ColiStripRow products[BATCH_QUERIES];
    coli_strip(products, &keys, row, &queries);
    for (int64_t n = 0; n < batch.count; n++) {
      int64_t count = coli_min(COLI_STRIP_ROWS, coli_min(keys.rows, visible(job, batch.first + n) - first) - row);
      vf largest = vsplat(scores[n]);
      for (int64_t i = 0; i < count; i += LANES)
        largest = vmax(largest, vselect(vlane_numbers() < (int32_t)(count - i), vload(products[n] + i), largest));
      scores[n] = vlargest(largest);
    }
  }
}

static void find_best(const Selecting *job, Batch batch, int64_t share, int64_t shares, Best *best) {
  const ColiBlockIndexing *indexing = &job->indexing;
  int64_t blocks = coli_ceil_div(visible(job, batch.first + batch.count - 1), indexing->tokens);
  memset(best->counts, 0, sizeof best->counts);
  for (int64_t block = share; block < blocks; block += shares) {
    float scores[BATCH_QUERIES] = {0};
    if (blocks > indexing->keep) score_block(job, batch, block * indexing->tokens, scores);
    for (int64_t n = 0; n < batch.count; n++) {
      int64_t age = (visible(job, batch.first + n) - 1) / indexing->tokens - block;
      if (age >= 0)
        offer(best, n, indexing->keep, (Scored){age < indexing->local ? INFINITY : scores[n], (int32_t)block});
    }
  }
}

static int by_block(const void *a, const void *b) { return ((const Scored *)a)->block - ((const Scored *)b)->block; }

static void list(const Selecting *job, Batch batch, Best *best) {
  int64_t keep = job->indexing.keep, tokens = job->indexing.tokens;
  for (int64_t n = 0; n < batch.count; n++) {
    Scored *items = best->items + n * keep;
    int32_t *count = job->lists + (batch.first + n) * (1 + keep * tokens), *out = count + 1;
    coli_sort(items, (size_t)best->counts[n], sizeof *items, by_block);
    for (int64_t i = 0; i < best->counts[n]; i++) {
      int64_t first = items[i].block * tokens, end = coli_min(first + tokens, visible(job, batch.first + n));
      for (int64_t token = first; token < end; token++) *out++ = (int32_t)token;
    }
    *count = (int32_t)(out - count - 1);
  }
}

static void select_batch(const void *job, int64_t batch) {
  Best best;
  find_best(job, batch_of(job, batch), 0, 1, &best);
  list(job, batch_of(job, batch), &best);
}

static void select_share(const void *argument, int64_t share) {
  const Selecting *job = argument;
  find_best(job, batch_of(job, job->batch), share, job->shares, &job->best[share]);
}

static void select_shared(Selecting *job) {
  Best best[MAX_SHARES];
  Batch batch = batch_of(job, job->batch);
  int64_t keep = job->indexing.keep, threads = coli_pool_threads(job->run->pool);
  job->best = best;
  job->shares = coli_min(coli_min(threads, MAX_SHARES), 1 + visible(job, batch.first) / SHARE_TOKENS);
  coli_parallel(job->run->pool, job->shares, select_share, job);
  job->best = NULL;
  for (int64_t share = 1; share < job->shares; share++) {
    for (int64_t n = 0; n < batch.count; n++) {
      for (int64_t i = 0; i < best[share].counts[n]; i++) offer(best, n, keep, best[share].items[n * keep + i]);
    }
  }
  list(job, batch, best);
}

void coli_select_blocks(ColiRun *run, int32_t *lists, ColiBlockIndexing indexing) {
  Selecting job = {run, lists, indexing, .batch_queries = coli_min(BATCH_QUERIES, COLI_MAX_SELECTED / indexing.keep)};
  for (job.span = run->spans; job.span < run->spans + run->span_count; job.span++) {
    int64_t batches = coli_ceil_div(job.span->rows * indexing.heads, job.batch_queries);
    if (batches >= coli_min(coli_pool_threads(run->pool), MAX_SHARES)) {
      coli_parallel(run->pool, batches, select_batch, &job);
    } else {
      for (job.batch = 0; job.batch < batches; job.batch++) select_shared(&job);
    }
  }
}
