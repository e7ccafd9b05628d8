#include "kernels/attention/rope.h"

#include <math.h>

#include "kernels/attention/places.h"
#include "kernels/rows.h"
#include "kernels/simd.h"

static const double TURN = 6.283185307179586;

static double unit_clamp(double value) { return fmin(fmax(value, 0), 1); }

// The pair whose wave makes that many turns in the trained context.
static double pair_with_turns(ColiRope rope, int64_t dims, double turns) {
  return (double)dims * log((double)rope.trained_context / (turns * TURN)) / (2 * log(rope.theta));
}

// 0 leaves a frequency alone; 1 divides it by the factor.
static double stretch(ColiRope rope, int64_t dims, int64_t pair, double frequency) {
  switch (rope.scaling) {
  case COLI_ROPE_LINEAR: return 1;
  case COLI_ROPE_BANDED:
    return unit_clamp((rope.fast_turns - (double)rope.trained_context * frequency / TURN) /
                      (rope.fast_turns - rope.slow_turns));
  case COLI_ROPE_YARN: {
    double low = pair_with_turns(rope, dims, rope.fast_turns), high = pair_with_turns(rope, dims, rope.slow_turns);
    low = fmax(rope.fractional ? low : floor(low), 0);
    high = fmin(rope.fractional ? high : ceil(high), (double)dims - 1);
    return unit_clamp(((double)pair - low) / (high == low ? 0.001 : high - low));
  }
  default: return 0;
  }
}

typedef struct {
  float *table;
  const ColiRun *run;
  int64_t dims;
  ColiRope rope;
} Table;

static int64_t position_of(const Table *job, int64_t row, int64_t pair) {
  int64_t position = job->run->positions[row] - job->rope.lag;
  if (!job->rope.spatial) return position;
  ColiGrid place = coli_place_of(coli_span_of(job->run, row), position);
  if (pair % 3 == 1 && pair / 3 < job->rope.height_pairs) return place.height;
  return pair % 3 == 2 && pair / 3 < job->rope.width_pairs ? place.width : place.time;
}

// Frequencies and angles are rounded to float32, as in training.
static void fill_pair(const Table *job, int64_t pair) {
  float frequency = 1 / powf((float)job->rope.theta, (float)(2 * pair) / (float)job->dims);
  double share = stretch(job->rope, job->dims, pair, frequency);
  frequency = (float)(frequency * (1 - share) + frequency / job->rope.factor * share);
  for (int64_t row = 0; row < job->run->rows; row++) {
    float angle = (float)position_of(job, row, pair) * frequency, *cosine = job->table + row * job->dims + pair;
    cosine[0] = cosf(angle) * (float)job->rope.amplitude;
    cosine[job->dims / 2] = sinf(angle) * (float)job->rope.amplitude;
  }
}
COLI_ROW_TASK(fill_pairs, fill_pair)

void coli_rope_table(ColiRun *run, float *table, int64_t dims, ColiRope rope) {
  bool has_media = false;
  for (int64_t i = 0; i < run->span_count; i++) has_media |= run->spans[i].media_count > 0;
  rope.spatial &= has_media;
  coli_for_rows(run, dims / 2, run->rows, fill_pairs, &(Table){table, run, dims, rope});
}

typedef struct {
  float *x;
  const float *table;
  ColiRotation shape;
} Rotating;

static void rotate_halves(float *x, const float *cosines, int64_t half, float sign) {
  for (int64_t i = 0; i < half; i += LANES) {
    vf a = vload_first(x + i, half - i), b = vload_first(x + half + i, half - i);
    vf cosine = vload_first(cosines + i, half - i), sine = vload_first(cosines + half + i, half - i) * sign;
    vstore_first(x + i, a * cosine - b * sine, half - i);
    vstore_first(x + half + i, b * cosine + a * sine, half - i);
  }
}

static void rotate_neighbours(float *x, const float *cosines, int64_t half, float sign) {
  for (int64_t i = 0; i < half; i++) {
    float a = x[2 * i], b = x[2 * i + 1], sine = cosines[half + i] * sign;
    x[2 * i] = a * cosines[i] - b * sine;
    x[2 * i + 1] = b * cosines[i] + a * sine;
  }
}

static void rotate_row(const Rotating *job, int64_t row) {
  const ColiRotation *shape = &job->shape;
  for (int64_t head = row * shape->heads; head < (row + 1) * shape->heads; head++) {
    float *x = job->x + head * shape->head_dim + shape->first, sign = shape->inverse ? -1 : 1;
    if (shape->adjacent) {
      rotate_neighbours(x, job->table + row * shape->dims, shape->dims / 2, sign);
    } else {
      rotate_halves(x, job->table + row * shape->dims, shape->dims / 2, sign);
    }
  }
}
COLI_ROW_TASK(rotate_rows, rotate_row)

void coli_rope(ColiRun *run, float *x, const float *table, ColiRotation rotation) {
  coli_for_rows(run, run->rows, rotation.heads * rotation.dims, rotate_rows, &(Rotating){x, table, rotation});
}
