// The steps of attention over a segment: up to 8 pages of one key head, whose positions are its 128 slots.
// A tile of queries scores it, softens the scores into a running softmax, and mixes its values.
#pragma once

#include <float.h>
#include <math.h>

#include "kernels/simd.h"

enum {
  PAGE = COLI_PAGE_TOKENS,
  SEGMENT = 128,
  TASK_QUERIES = 48,
  TILE_QUERIES = 6,
  TILE_VECTORS = REGISTERS / 8,
  TILE_WIDTH = TILE_VECTORS * LANES,
};

typedef struct {
  const float *q;
  float *out;                // the running sum of values
  const float *coefficients; // of a distance bias
  int64_t position;
  float scale, largest, total;
  float fade; // the factor for what was summed before this segment
  _Alignas(64) float weights[SEGMENT];
} Query;

typedef struct {
  const char *pages[SEGMENT / PAGE]; // all readable, used or not
  int64_t head_dim;
} Segment;

static inline void begin_query(Query *query, const float *q, float *out, int64_t dim, float scale) {
  query->q = q;
  query->out = memset(out, 0, (size_t)dim * sizeof *out);
  query->scale = scale;
  query->largest = -FLT_MAX; // finite, so that a segment in which the query sees nothing changes nothing
  query->total = 0;
}

static inline void finish_query(const Query *query, int64_t dim) {
  for (int64_t i = 0; i < dim; i += LANES)
    vstore_first(query->out + i, vload_first(query->out + i, dim - i) / query->total, dim - i);
}

// weights[i] = q . key i, for at least the slots from `start` to `end`.
COLI_INLINE void score(ColiFormat format, int count, Query *queries, const Segment *segment, int64_t start,
                       int64_t end) {
  for (int64_t first = start - start % TILE_WIDTH; first < end; first += TILE_WIDTH) {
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

// Turns the scores from `start` to `end` into weights, which are zero outside `least` to `most`.
static inline void soften(Query *query, int64_t start, int64_t end, int64_t least, int64_t most) {
  vf largest = vsplat(query->largest), total = {0};
  start -= start % LANES;
  for (int64_t i = start; i < end; i += LANES) {
    vi visible = (vlane_numbers() >= (int32_t)(least - i)) & (vlane_numbers() <= (int32_t)(most - i));
    vf scores = vselect(visible, vload(query->weights + i) * query->scale, vsplat(-INFINITY));
    vstore(query->weights + i, scores);
    largest = vmax(largest, scores);
  }
  float before = query->largest;
  query->largest = vlargest(largest);
  for (int64_t i = start; i < end; i += LANES) {
    vf weights = vexp(vload(query->weights + i) - query->largest);
    vstore(query->weights + i, weights);
    total += weights;
  }
  query->fade = vexp(vsplat(before - query->largest))[0];
  query->total = query->total * query->fade + vsum(total);
}

// out = out x fade + weights . values, for `vectors` vectors of channels from `channel`; `width` limits the last one.
COLI_INLINE void mix_channels(ColiFormat format, int count, int vectors, Query *queries, const Segment *segment,
                              const uint8_t *slots, int64_t start, int64_t end, int64_t channel, int64_t width) {
  vf sums[TILE_QUERIES][TILE_VECTORS];
  COLI_UNROLL
  for (int n = 0; n < count; n++) {
    COLI_UNROLL
    for (int j = 0; j < vectors; j++)
      sums[n][j] = vload_first(queries[n].out + channel + j * LANES, width) * queries[n].fade;
  }
  for (size_t at = (size_t)start; at < (size_t)end; at++) {
    size_t i = slots ? slots[at] : at;
    vf values[TILE_VECTORS];
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) {
      values[j] = vload_as(format, segment->pages[i / PAGE],
                           (int64_t)(PAGE + i % PAGE) * segment->head_dim + channel + j * LANES, width);
    }
    COLI_UNROLL
    for (int n = 0; n < count; n++) {
      COLI_UNROLL
      for (int j = 0; j < vectors; j++) sums[n][j] = vfma(vsplat(queries[n].weights[at]), values[j], sums[n][j]);
    }
  }
  COLI_UNROLL
  for (int n = 0; n < count; n++) {
    COLI_UNROLL
    for (int j = 0; j < vectors; j++) vstore_first(queries[n].out + channel + j * LANES, sums[n][j], width);
  }
}

// Mixes by the weights from `start` to `end`. They belong to those slots, or to the ones that `slots` lists there.
COLI_INLINE void mix(ColiFormat format, int count, Query *queries, const Segment *segment, const uint8_t *slots,
                     int64_t start, int64_t end) {
  int64_t dim = segment->head_dim, channel = 0;
  for (; channel + TILE_WIDTH <= dim; channel += TILE_WIDTH)
    mix_channels(format, count, TILE_VECTORS, queries, segment, slots, start, end, channel, LANES);
  for (; channel < dim; channel += LANES)
    mix_channels(format, count, 1, queries, segment, slots, start, end, channel, dim - channel);
}
