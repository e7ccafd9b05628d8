// A task takes some queries of one key head through the cache, a segment at a time, with a running softmax.
// Segments are cut at absolute positions and a chunk's own keys are read back from the cache, so a query's result
// doesn't depend on the queries beside it.
#include "kernels/attention/grouped.h"

#include <math.h>

#include "kernels/simd.h"

enum {
  PAGE = COLI_PAGE_TOKENS,
  SEGMENT = 128, // positions
  TASK_QUERIES = 48,
  TILE_QUERIES = 6,
  TILE_VECTORS = REGISTERS / 8,
  TILE_WIDTH = TILE_VECTORS * LANES,
};

typedef struct {
  const ColiRun *run;
  float *out;
  const float *q, *k, *v;
  const ColiState *cache;
  ColiHeads shape;
  int64_t task_queries;
} Attention;

typedef struct {
  const float *q;
  float *out; // the running sum of values
  int64_t position;
  float largest, total;
  _Alignas(64) float weights[SEGMENT];
} Query;

// One head's keys and values in a segment's pages.
typedef struct {
  const char *pages[SEGMENT / PAGE];
  int64_t first, head_dim;
} Segment;

static char *head_page(const Attention *job, const ColiSpan *span, int64_t kv_head, int64_t position) {
  int64_t head_bytes = 2 * PAGE * job->shape.head_dim * coli_float_bytes(job->cache->format);
  return (char *)coli_state_entry(span, job->cache, position / PAGE) + kv_head * head_bytes;
}

COLI_INLINE void append_as(ColiFormat format, const Attention *job, int64_t kv_head) {
  int64_t dim = job->shape.head_dim, size = coli_float_bytes(format);
  for (int64_t row = 0; row < job->run->rows; row++) {
    int64_t position = job->run->positions[row], slot = position % PAGE,
            at = (row * job->shape.kv_heads + kv_head) * dim;
    char *page = head_page(job, coli_span_of(job->run, row), kv_head, position);
    for (int64_t i = 0; i < dim; i += LANES) {
      _Alignas(64) char key[sizeof(vf)];
      vstore_as(format, key, 0, vload_first(job->k + at + i, dim - i), LANES);
      for (int64_t j = 0; j < coli_min(LANES, dim - i); j++)
        memcpy(page + ((i + j) * PAGE + slot) * size, key + j * size, (size_t)size);
      vstore_as(format, page, (PAGE + slot) * dim + i, vload_first(job->v + at + i, dim - i), dim - i);
    }
  }
}

static void append_head(const void *argument, int64_t kv_head) {
  const Attention *job = argument;
  if (job->cache->format == COLI_F16) {
    append_as(COLI_F16, job, kv_head);
  } else {
    append_as(COLI_F32, job, kv_head);
  }
}

// weights[i] = q . key i, for at least `length` positions.
COLI_INLINE void score(ColiFormat format, int count, Query *queries, const Segment *segment, int64_t length) {
  for (int64_t first = 0; first < length; first += TILE_WIDTH) {
    const char *keys[TILE_VECTORS];
    vf sums[TILE_QUERIES][TILE_VECTORS] = {0};
    COLI_UNROLL
    for (int j = 0; j < TILE_VECTORS; j++)
      keys[j] = segment->pages[(first + j * LANES) / PAGE] + (first + j * LANES) % PAGE * coli_float_bytes(format);
    for (int64_t i = 0; i < segment->head_dim; i++) {
      vf channel[TILE_VECTORS];
      COLI_UNROLL
      for (int j = 0; j < TILE_VECTORS; j++) {
        channel[j] = vload_as(format, keys[j], i * PAGE, LANES);
        if (count < TILE_QUERIES)
          __builtin_prefetch(keys[j] + (segment->head_dim + i) * PAGE * coli_float_bytes(format)); // the values
      }
      COLI_UNROLL
      for (int n = 0; n < count; n++) {
        COLI_UNROLL
        for (int j = 0; j < TILE_VECTORS; j++) sums[n][j] = vfma(vsplat(queries[n].q[i]), channel[j], sums[n][j]);
      }
    }
    COLI_UNROLL
    for (int n = 0; n < count; n++) {
      COLI_UNROLL
      for (int j = 0; j < TILE_VECTORS; j++) vstore(queries[n].weights + first + j * LANES, sums[n][j]);
    }
  }
}

// Turns scores into weights, zero past the query's position, and answers the factor for what was summed before.
static float soften(Query *query, int64_t first, int64_t length, float scale) {
  vf largest = vsplat(query->largest), total = {0};
  for (int64_t i = 0; i < length; i += LANES) {
    vi visible = vlane_numbers() <= (int32_t)(query->position - first - i);
    vf scores = vselect(visible, vload(query->weights + i) * scale, vsplat(-INFINITY));
    vstore(query->weights + i, scores);
    largest = vmax(largest, scores);
  }
  float before = query->largest;
  query->largest = vlargest(largest);
  for (int64_t i = 0; i < length; i += LANES) {
    vf weights = vexp(vload(query->weights + i) - query->largest);
    vstore(query->weights + i, weights);
    total += weights;
  }
  float fade = vexp(vsplat(before - query->largest))[0];
  query->total = query->total * fade + vsum(total);
  return fade;
}

// out = out x fade + weights . values, for `vectors` vectors of channels from `channel`; `width` limits the last one.
COLI_INLINE void mix(ColiFormat format, int count, int vectors, Query *queries, const float *fades,
                     const Segment *segment, int64_t length, int64_t channel, int64_t width) {
  vf sums[TILE_QUERIES][TILE_VECTORS];
  COLI_UNROLL
  for (int n = 0; n < count; n++) {
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) sums[n][j] = vload_first(queries[n].out + channel + j * LANES, width) * fades[n];
  }
  for (size_t i = 0; i < (size_t)length; i++) {
    vf values[TILE_VECTORS];
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) {
      values[j] = vload_as(format, segment->pages[i / PAGE],
                           (int64_t)(PAGE + i % PAGE) * segment->head_dim + channel + j * LANES, width);
    }
    COLI_UNROLL
    for (int n = 0; n < count; n++) {
      COLI_UNROLL
      for (int j = 0; j < vectors; j++) sums[n][j] = vfma(vsplat(queries[n].weights[i]), values[j], sums[n][j]);
    }
  }
  COLI_UNROLL
  for (int n = 0; n < count; n++) {
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) vstore_first(queries[n].out + channel + j * LANES, sums[n][j], width);
  }
}

COLI_INLINE void attend_tile(ColiFormat format, int count, Query *queries, const Segment *segment, float scale) {
  int64_t length = coli_min(SEGMENT, queries[count - 1].position + 1 - segment->first), dim = segment->head_dim,
          channel = 0;
  if (length <= 0) return;
  float fades[TILE_QUERIES];
  score(format, count, queries, segment, length);
  for (int n = 0; n < count; n++) fades[n] = soften(&queries[n], segment->first, length, scale);
  for (; channel + TILE_WIDTH <= dim; channel += TILE_WIDTH)
    mix(format, count, TILE_VECTORS, queries, fades, segment, length, channel, LANES);
  for (; channel < dim; channel += LANES)
    mix(format, count, 1, queries, fades, segment, length, channel, dim - channel);
}

COLI_INLINE void attend_segment(ColiFormat format, Query *queries, int64_t count, const Segment *segment, float scale) {
  int64_t n = 0;
  for (; n + TILE_QUERIES <= count; n += TILE_QUERIES) attend_tile(format, TILE_QUERIES, queries + n, segment, scale);
  for (; n + 2 <= count; n += 2) attend_tile(format, 2, queries + n, segment, scale);
  if (n < count) attend_tile(format, 1, queries + n, segment, scale);
}

// A span's queries for one key head are numbered by row, then by head within the group.
static int64_t queries_of(const Attention *job, const ColiSpan *span) {
  return span->rows * (job->shape.heads / job->shape.kv_heads);
}

static int64_t tasks_of(const Attention *job, const ColiSpan *span) {
  return job->shape.kv_heads * coli_ceil_div(queries_of(job, span), job->task_queries);
}

static void attend(const void *argument, int64_t task) {
  const Attention *job = argument;
  const ColiSpan *span = job->run->spans;
  while (task >= tasks_of(job, span)) task -= tasks_of(job, span++);
  int64_t dim = job->shape.head_dim, group = job->shape.heads / job->shape.kv_heads;
  int64_t shares = tasks_of(job, span) / job->shape.kv_heads, kv_head = task / shares;
  int64_t first = (shares - 1 - task % shares) * job->task_queries; // the longest first
  int64_t count = coli_min(job->task_queries, queries_of(job, span) - first);

  Query queries[TASK_QUERIES];
  for (int64_t n = 0; n < count; n++) {
    int64_t row = (first + n) / group,
            at = ((span->row + row) * job->shape.heads + kv_head * group + (first + n) % group) * dim;
    queries[n].q = job->q + at;
    queries[n].out = memset(job->out + at, 0, (size_t)dim * sizeof(float));
    queries[n].position = span->position + row;
    queries[n].largest = -INFINITY;
    queries[n].total = 0;
  }
  int64_t last = span->position + (first + count - 1) / group;
  for (Segment segment = {.head_dim = dim}; segment.first <= last; segment.first += SEGMENT) {
    for (int i = 0; i < SEGMENT / PAGE; i++)
      segment.pages[i] = head_page(job, span, kv_head, coli_min(segment.first + i * PAGE, last));
    if (job->cache->format == COLI_F16) {
      attend_segment(COLI_F16, queries, count, &segment, (float)job->shape.scale);
    } else {
      attend_segment(COLI_F32, queries, count, &segment, (float)job->shape.scale);
    }
  }
  for (Query *query = queries; query < queries + count; query++) {
    for (int64_t i = 0; i < dim; i += LANES)
      vstore_first(query->out + i, vload_first(query->out + i, dim - i) / query->total, dim - i);
  }
}

void coli_grouped_attention(ColiRun *run, float *out, const float *q, const float *k, const float *v,
                            const ColiState *cache, ColiHeads heads) {
  // A group stays in one task, to read its keys once, unless that would leave threads idle.
  int64_t fair_share = coli_ceil_div(run->rows * heads.heads, coli_pool_threads(run->pool));
  Attention job = {run, out, q, k, v, cache, heads, coli_min(TASK_QUERIES, fair_share)};
  coli_parallel(run->pool, heads.kv_heads, append_head, &job);
  int64_t tasks = 0;
  for (int64_t i = 0; i < run->span_count; i++) tasks += tasks_of(&job, &run->spans[i]);
  coli_parallel(run->pool, tasks, attend, &job);
}
