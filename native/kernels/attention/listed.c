// A task takes one row's queries of one key head through their list. A segment is the next 8 pages that the list
// touches, so it depends on the list alone. Keys are scored a page at a time; only listed values are read.
#include "kernels/attention/listed.h"

#include "kernels/attention/segment.h"

typedef struct {
  const ColiRun *run;
  float *out;
  const float *q;
  const ColiState *cache;
  ColiHeads shape;
  ColiTokenLists lists;
  int64_t task_queries, shares; // a group is `shares` tasks
} Attention;

typedef struct {
  Segment segment;
  int64_t count;
  uint8_t slots[SEGMENT]; // of the listed tokens
} Gathered;

// Takes tokens from the start of what is left of a list.
static void gather(const Attention *job, const ColiSpan *span, int64_t kv_head, const int32_t *tokens, int64_t left,
                   Gathered *into) {
  int64_t dim = job->shape.head_dim, count = 0;
  into->segment.head_dim = dim;
  for (int i = 0; i < SEGMENT / PAGE; i++) {
    int32_t first = tokens[coli_min(count, left - 1)] / PAGE * PAGE;
    into->segment.pages[i] = coli_head_page(span, job->cache, dim, kv_head, first);
    for (; count < left && tokens[count] < first + PAGE; count++)
      into->slots[count] = (uint8_t)(i * PAGE + tokens[count] - first);
  }
  into->count = count;
}

COLI_INLINE void attend_tile(ColiFormat format, int count, Query *queries, const Gathered *listed) {
  int64_t tokens = listed->count, end = listed->slots[tokens - 1] + 1;
  score(format, count, queries, &listed->segment, 0, end);
  for (int n = 0; n < count; n++) {
    for (int64_t i = 0; tokens < end && i < tokens; i++) queries[n].weights[i] = queries[n].weights[listed->slots[i]];
    soften(&queries[n], 0, tokens, 0, tokens - 1);
  }
  mix(format, count, queries, &listed->segment, listed->slots, 0, tokens);
}

COLI_INLINE void attend_segment(ColiFormat format, Query *queries, int64_t count, const Gathered *listed) {
  int64_t n = 0;
  for (; n + TILE_QUERIES <= count; n += TILE_QUERIES) attend_tile(format, TILE_QUERIES, queries + n, listed);
  for (; n + 2 <= count; n += 2) attend_tile(format, 2, queries + n, listed);
  if (n < count) attend_tile(format, 1, queries + n, listed);
}

static void attend(const void *argument, int64_t task) {
  const Attention *job = argument;
  const ColiTokenLists *lists = &job->lists;
  int64_t dim = job->shape.head_dim, kv_heads = job->shape.kv_heads, group = job->shape.heads / kv_heads;
  // Neighbouring rows list much the same pages, so they follow each other.
  int64_t row = task / job->shares % job->run->rows, kv_head = task / job->shares / job->run->rows;
  int64_t first = task % job->shares * job->task_queries, count = coli_min(job->task_queries, group - first);

  Query queries[TASK_QUERIES];
  for (int64_t n = 0; n < count; n++) {
    int64_t at = (row * job->shape.heads + kv_head * group + first + n) * dim;
    begin_query(&queries[n], job->q + at, job->out + at, dim, (float)job->shape.scale);
  }
  const ColiSpan *span = coli_span_of(job->run, row);
  const int32_t *list = lists->rows + (row * lists->lists + kv_head / (kv_heads / lists->lists)) * lists->width;
  Gathered listed;
  for (int64_t done = 0; done < list[0]; done += listed.count) {
    gather(job, span, kv_head, list + 1 + done, list[0] - done, &listed);
    if (job->cache->format == COLI_F16) {
      attend_segment(COLI_F16, queries, count, &listed);
    } else {
      attend_segment(COLI_F32, queries, count, &listed);
    }
  }
  for (int64_t n = 0; n < count; n++) finish_query(&queries[n], dim);
}

void coli_listed_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                           const ColiState *cache, ColiHeads heads, ColiTokenLists lists) {
  int64_t task_queries = coli_min(TASK_QUERIES, coli_ceil_div(run->rows * heads.heads, coli_pool_threads(run->pool)));
  Attention job = {
      run, out, q, cache, heads, lists, task_queries, coli_ceil_div(heads.heads / heads.kv_heads, task_queries)};
  coli_append_pages(run, cache, k, v, heads, 0, run->rows);
  coli_parallel(run->pool, run->rows * heads.kv_heads * job.shares, attend, &job);
}
