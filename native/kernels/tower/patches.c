#include "kernels/tower/patches.h"

#include <inttypes.h>
#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

static bool fits_squares(ColiRun *run, int64_t merge) {
  ColiGrid grid = run->encoding->grid;
  if (grid.time == 1 && grid.height % merge == 0 && grid.width % merge == 0) return true;
  return coli_fail(run->error, COLI_ERROR_FORMAT,
                   "An image of %" PRId64 " x %" PRId64 " x %" PRId64
                   " patches doesn't suit this tower. Send one frame, whose sides are multiples of %" PRId64 ".",
                   grid.time, grid.height, grid.width, merge);
}

typedef struct {
  int64_t along[3]; // each ColiAxis
} Place;

static Place place_of(ColiGrid grid, int64_t merge, int64_t row) {
  int64_t square = row / (merge * merge), across = grid.width / merge;
  return (Place){{0, square / across * merge + row / merge % merge, square % across * merge + row % merge}};
}

typedef struct {
  float *table;
  ColiGrid grid;
  ColiGridRope rope;
} Angles;

// Frequencies and angles are rounded to float32, as in training.
static void fill_row(const Angles *job, int64_t row) {
  const ColiGridRope *rope = &job->rope;
  Place place = place_of(job->grid, rope->merge, row);
  int64_t half = rope->axis_count * rope->pairs;
  for (int64_t pair = 0; pair < rope->pairs; pair++) {
    float frequency = 1 / powf((float)rope->theta, (float)pair / (float)rope->pairs);
    for (int64_t n = 0; n < rope->axis_count; n++) {
      float angle = (float)place.along[rope->first_axis + (rope->reversed ? -n : n)] * frequency;
      float *cosine =
          job->table + row * 2 * half + (rope->interleaved ? pair * rope->axis_count + n : n * rope->pairs + pair);
      cosine[0] = cosf(angle);
      cosine[half] = sinf(angle);
    }
  }
}
COLI_ROW_TASK(fill_rows, fill_row)

void coli_grid_angles(ColiRun *run, float *table, ColiGridRope rope) {
  if (!fits_squares(run, rope.merge)) return;
  coli_for_rows(run, run->rows, 64 * rope.pairs, fill_rows, &(Angles){table, run->encoding->grid, rope});
}

// The two cells of the table that a patch lies between, along one axis.
typedef struct {
  int64_t cells[2];
  float weights[2];
} Taps;

static Taps taps_of(int64_t patch, int64_t patches, int64_t cells, bool corners) {
  float at = corners ? (float)(patch * (cells - 1)) / (float)coli_max(patches - 1, 1)
                     : fmaxf(((float)patch + 0.5f) * (float)cells / (float)patches - 0.5f, 0);
  int64_t low = coli_min((int64_t)at, cells - 1);
  return (Taps){{low, coli_min(low + 1, cells - 1)}, {1 - (at - (float)low), at - (float)low}};
}

typedef struct {
  float *x;
  ColiGrid grid;
  ColiPositionTable table;
} Positioning;

static void position_row(const Positioning *job, int64_t row) {
  const ColiPositionTable *table = &job->table;
  Place place = place_of(job->grid, table->merge, row);
  Taps down = taps_of(place.along[COLI_AXIS_HEIGHT], job->grid.height, table->height, table->corners);
  Taps across = taps_of(place.along[COLI_AXIS_WIDTH], job->grid.width, table->width, table->corners);
  float *x = job->x + row * table->channels;
  for (int64_t i = 0, left = table->channels; left > 0; i += LANES, left -= LANES) {
    vf sum = {0};
    for (int tap = 0; tap < 4; tap++) {
      const float *cell =
          table->values + (down.cells[tap / 2] * table->width + across.cells[tap % 2]) * table->channels;
      sum += vload_first(cell + i, left) * (down.weights[tap / 2] * across.weights[tap % 2]);
    }
    vstore_first(x + i, vload_first(x + i, left) + sum, left);
  }
}
COLI_ROW_TASK(position_rows, position_row)

void coli_add_positions(ColiRun *run, float *x, ColiPositionTable table) {
  if (!fits_squares(run, table.merge)) return;
  coli_for_rows(run, run->rows, 4 * table.channels, position_rows, &(Positioning){x, run->encoding->grid, table});
}

typedef struct {
  float *out;
  const float *in;
  int64_t patches, channels;
} Regrouping;

static void regroup_row(const Regrouping *job, int64_t row) {
  int64_t start = row * job->patches * job->channels;
  for (int64_t i = 0; i < job->channels; i++) {
    for (int64_t patch = 0; patch < job->patches; patch++)
      job->out[start + i * job->patches + patch] = job->in[start + patch * job->channels + i];
  }
}
COLI_ROW_TASK(regroup_rows, regroup_row)

void coli_by_channel(ColiRun *run, float *out, const float *in, int64_t patches, int64_t channels) {
  coli_for_rows(run, run->rows, patches * channels, regroup_rows, &(Regrouping){out, in, patches, channels});
}
