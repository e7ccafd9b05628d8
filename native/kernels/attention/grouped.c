// A task takes some queries of one key head through the cache, a segment at a time, with a running softmax.
// Segments are cut at absolute positions and a chunk's own keys are read back from the cache, so a query's result
// doesn't depend on the queries beside it.
#include "kernels/attention/grouped.h"

#include "kernels/attention/segment.h"

// A ring has room for this many tokens beside the window of the first, so a longer chunk goes through it in waves.
enum { WAVE_ROWS = COLI_UNDO_TOKENS + PAGE };

typedef struct {
  const ColiRun *run;
  float *out;
  const float *q;
  const ColiState *cache;
  ColiHeads shape;
  ColiDistances distances; // with a positive window
  int64_t first, end;      // the wave's rows
  int64_t task_queries;
} Attention;

// Adds the bias to the unscaled scores of slots `start` to `end`. `own` is the slot of the query's position.
static void add_bias(const Attention *job, Query *query, int64_t own, int64_t start, int64_t end) {
  const ColiDistances *bias = &job->distances;
  int64_t beyond = coli_min(bias->extent, own - start + 1);
  for (int64_t distance = coli_max(0, own - end + 1); distance < beyond; distance += LANES) {
    int64_t count = beyond - distance;
    vf sum = {0}, reversed = {0};
    for (int64_t i = 0; i < bias->rank; i++)
      sum = vfma(vsplat(query->coefficients[i]), vload_first(bias->profiles + i * bias->extent + distance, count), sum);
    sum *= (float)(1 / job->shape.scale);
    float *nearest = query->weights + (own - distance);
    if (count < LANES) {
      for (int64_t i = 0; i < count; i++) nearest[-i] += sum[i];
      return;
    }
    COLI_UNROLL
    for (int i = 0; i < LANES; i++) reversed[i] = sum[LANES - 1 - i];
    vstore(nearest + 1 - LANES, vload(nearest + 1 - LANES) + reversed);
  }
}

// The scores are still unscaled, so the cap is too.
static void cap_scores(Query *queries, int count, double cap, int64_t start, int64_t end) {
  for (Query *query = queries; query < queries + count; query++) {
    float unscaled = (float)cap / query->scale;
    for (int64_t i = start - start % LANES; i < end; i += LANES)
      vstore(query->weights + i, vtanh(vload(query->weights + i) / unscaled) * unscaled);
  }
}

// `first` is the position of the segment's first slot.
COLI_INLINE void attend_tile(ColiFormat format, int count, const Attention *job, Query *queries, const Segment *segment,
                             int64_t first) {
  int64_t window = job->distances.window, start = coli_max(0, queries[0].position + 1 - window - first),
          end = coli_min(SEGMENT, queries[count - 1].position + 1 - first);
  if (start >= end) return;
  score(format, count, queries, segment, start, end);
  if (job->distances.cap > 0) cap_scores(queries, count, job->distances.cap, start, end);
  for (int n = 0; n < count; n++) {
    int64_t own = queries[n].position - first;
    if (queries[n].coefficients) add_bias(job, &queries[n], own, start, end);
    soften(&queries[n], start, end, own + 1 - window, own);
  }
  mix(format, count, queries, segment, NULL, start, end);
}

COLI_INLINE void attend_segment(ColiFormat format, const Attention *job, Query *queries, int64_t count,
                                const Segment *segment, int64_t first) {
  int64_t n = 0;
  for (; n + TILE_QUERIES <= count; n += TILE_QUERIES)
    attend_tile(format, TILE_QUERIES, job, queries + n, segment, first);
  for (; n + 2 <= count; n += 2) attend_tile(format, 2, job, queries + n, segment, first);
  if (n < count) attend_tile(format, 1, job, queries + n, segment, first);
}

// A span's queries in the wave, for one key head, are numbered by row, then by head within the group.
static int64_t queries_of(const Attention *job, const ColiSpan *span) {
  int64_t rows = coli_min(span->row + span->rows, job->end) - coli_max(span->row, job->first);
  return coli_max(rows, 0) * (job->shape.heads / job->shape.kv_heads);
}

static int64_t tasks_of(const Attention *job, const ColiSpan *span) {
  return job->shape.kv_heads * coli_ceil_div(queries_of(job, span), job->task_queries);
}

static float scale_at(const Attention *job, int64_t position) {
  double floor = job->distances.log_floor, tokens = (double)(position + 1);
  return (float)(job->shape.scale *
                 (floor > 0 && tokens > floor ? 1 + job->distances.log_gain * log(tokens / floor) : 1));
}

static void attend(const void *argument, int64_t task) {
  const Attention *job = argument;
  const ColiSpan *span = job->run->spans;
  while (task >= tasks_of(job, span)) task -= tasks_of(job, span++);
  int64_t dim = job->shape.head_dim, group = job->shape.heads / job->shape.kv_heads;
  int64_t shares = tasks_of(job, span) / job->shape.kv_heads, kv_head = task / shares;
  int64_t first = (shares - 1 - task % shares) * job->task_queries; // the longest first
  int64_t count = coli_min(job->task_queries, queries_of(job, span) - first);

  const ColiDistances *distances = &job->distances;
  Query queries[TASK_QUERIES];
  int64_t earliest = INT64_MAX, last = 0;
  for (int64_t n = 0; n < count; n++) {
    int64_t row = coli_max(span->row, job->first) + (first + n) / group,
            head = row * job->shape.heads + kv_head * group + (first + n) % group;
    last = span->position + row - span->row;
    earliest = coli_min(earliest, coli_max(0, last + 1 - distances->window));
    begin_query(&queries[n], job->q + head * dim, job->out + head * dim, dim, scale_at(job, last));
    queries[n].position = last;
    queries[n].coefficients = distances->coefficients ? distances->coefficients + head * distances->rank : NULL;
    if (distances->sinks) {
      queries[n].largest = distances->sinks[head % job->shape.heads];
      queries[n].total = 1;
    }
  }
  for (int64_t position = earliest - earliest % SEGMENT; position <= last; position += SEGMENT) {
    Segment segment = {.head_dim = dim};
    for (int i = 0; i < SEGMENT / PAGE; i++)
      segment.pages[i] =
          coli_head_page(span, job->cache, dim, kv_head, coli_min(coli_max(position + i * PAGE, earliest), last));
    if (job->cache->format == COLI_F16) {
      attend_segment(COLI_F16, job, queries, count, &segment, position);
    } else {
      attend_segment(COLI_F32, job, queries, count, &segment, position);
    }
  }
  for (int64_t n = 0; n < count; n++) finish_query(&queries[n], dim);
}

void coli_grouped_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                            const ColiState *cache, ColiHeads heads, ColiDistances distances) {
  int64_t wave = distances.window > 0 ? WAVE_ROWS : run->rows;
  if (distances.window <= 0) distances.window = COLI_MAX_CONTEXT;
  for (int64_t first = 0; first < run->rows; first += wave) {
    int64_t end = coli_min(first + wave, run->rows), tasks = 0;
    // A group stays in one task, to read its keys once, unless that would leave threads idle.
    int64_t fair_share = coli_ceil_div((end - first) * heads.heads, coli_pool_threads(run->pool));
    Attention job = {run, out, q, cache, heads, distances, first, end, coli_min(TASK_QUERIES, fair_share)};
    coli_append_pages(run, cache, k, v, heads, first, end);
    for (int64_t i = 0; i < run->span_count; i++) tasks += tasks_of(&job, &run->spans[i]);
    coli_parallel(run->pool, tasks, attend, &job);
  }
}
