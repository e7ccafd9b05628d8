// What the shaders of a whole token are told. The kernels' headers say what the fields mean.
#pragma once

#include "shaders/shared.h"

#define COLI_WHOLE_THREADS 128
// A router's keys are in shared memory.
#define COLI_WHOLE_MOST_EXPERTS 2048
// A workgroup of attention takes a tile of queries through a segment of the cache, with a thread for each position.
#define COLI_SEGMENT_TOKENS 128
#define COLI_TILE_QUERIES 8
// The columns that a workgroup of the delta rule takes.
#define COLI_DELTA_STRIP 16

// pointwise.comp's constant.
#define COLI_POINTWISE_ADD 0          // x += other x number
#define COLI_POINTWISE_ADD_WEIGHTED 1 // x += other x factor
#define COLI_POINTWISE_SCALE 2        // x *= number
#define COLI_POINTWISE_MULTIPLY 3     // x *= factor
#define COLI_POINTWISE_SIGMOID 4      // x *= sigmoid(factor)
#define COLI_POINTWISE_SILU 5         // x *= silu(factor)
#define COLI_POINTWISE_CLIP 6         // x is held within number
#define COLI_POINTWISE_SQUASH 7       // x = number x tanh(x / number)

// route.comp's constant: how a logit becomes a score.
#define COLI_SCORE_SIGMOID 0
#define COLI_SCORE_ROOT_SOFTPLUS 1
#define COLI_SCORE_SOFTMAX 2

// clang-format off

// The factor of x[row][column] is factors[row x row_step + column x column_step].
COLI_SHARED(ColiPointwisePush) {
  ColiAddress x, other, factors;
  uint32_t rows, width, row_step, column_step;
  float number;
};

COLI_SHARED(ColiSlicePush) {
  ColiAddress to, from;
  uint32_t groups, count, to_width, from_width;
};

// Row i of `x` becomes what row kept[i] was.
COLI_SHARED(ColiKeepPush) {
  ColiAddress x, kept;
  uint32_t count, width;
};

COLI_SHARED(ColiEmbedPush) {
  ColiAddress outputs, table, tokens;
  uint32_t count, rows, columns, group;
};

// Group g takes the gain and bias numbered g % learned_groups.
COLI_SHARED(ColiNormPush) {
  ColiAddress outputs, inputs, gain, bias;
  uint32_t groups, width, learned_groups, centred;
  float eps, gain_offset;
};

COLI_SHARED(ColiRopePush) {
  ColiAddress x, table;
  uint32_t rows, heads, head_dim, first, pairs, adjacent;
  float direction;
};

// These three take consecutive rows of one session. Their first constant says whether the cache is float16.
COLI_SHARED(ColiAppendPush) {
  ColiAddress cache, keys, values;
  uint32_t position, rows, kv_heads, head_dim, pages;
};

// A part is what one query makes of one segment: its largest score, its sum of weights, and its sum of values.
//   parts = [rows][heads][segments][2 + head_dim]
COLI_SHARED(ColiAttendPush) {
  ColiAddress parts, queries, cache, coefficients, profiles;
  uint32_t position, rows, heads, kv_heads, head_dim, pages;
  uint32_t window, first_segment, segments, rank, extent;
  float scale, log_floor, log_gain, cap;
};

COLI_SHARED(ColiMergePush) {
  ColiAddress outputs, parts, sinks;
  uint32_t position, rows, heads, head_dim;
  uint32_t window, first_segment, segments;
};

COLI_SHARED(ColiRoutePush) {
  ColiAddress routes, scores, bias, gain;
  uint32_t experts, always, top_k, groups, kept_groups;
  uint32_t by_logit, by_best, renormalise;
  float scale;
};

// With `job_tokens` 0, every pick is a job of its own.
COLI_SHARED(ColiSortPush) {
  ColiAddress jobs, sorted, routes;
  uint32_t picks, job_tokens;
};

// `chosen` gets each pick's expert, for the host.
COLI_SHARED(ColiCombinePush) {
  ColiAddress outputs, results, routes, chosen;
  uint32_t rows, width, top_k;
};

// These two also take consecutive rows of one session.
COLI_SHARED(ColiConvolvePush) {
  ColiAddress outputs, inputs, weights, history;
  uint32_t position, rows, width, entries, taps, dilation, silu, add_input;
};

// Its constant is the key's size. delta_inputs.comp takes the same, for the whole batch.
COLI_SHARED(ColiDeltaPush) {
  ColiAddress outputs, state, q, k, v, decay, beta, log_rate, decay_bias;
  uint32_t first_row, rows, key_heads, value_heads, value_dim, by_channel, fresh;
  float lower_bound;
};

// clang-format on
