// An image's patches come square by square, each of `merge` x `merge` patches. Both are in reading order.
#pragma once

#include "runtime/model/run.h"

// In the order of `AXES` in the gridRope block.
typedef enum { COLI_AXIS_TIME, COLI_AXIS_HEIGHT, COLI_AXIS_WIDTH } ColiAxis;

typedef struct {
  double theta;
  int64_t merge;
  int64_t pairs;      // of each axis
  int64_t axis_count; // the axes follow each other in the order of ColiAxis,
  int64_t first_axis; // from this one
  bool reversed;      // and perhaps backwards
  bool interleaved;   // they take turns pair by pair, rather than a band each
} ColiGridRope;

// table[row] = the cosines, then the sines, of the patch's place, for coli_rope: [rows][2][axis_count x pairs].
void coli_grid_angles(ColiRun *run, float *table, ColiGridRope rope) COLI_KERNEL(coli_grid_angles);

typedef struct {
  const float *values; // [height][width][channels]
  int64_t height, width, channels;
  int64_t merge;
  bool corners; // the centres of the corner cells coincide, rather than the outer edges
} ColiPositionTable;

// x[row] += the table, stretched bilinearly over the grid, at the patch's place.
void coli_add_positions(ColiRun *run, float *x, ColiPositionTable table) COLI_KERNEL(coli_add_positions);

// Turns each row from [patches][channels] into [channels][patches], as a convolution's weights have them.
void coli_by_channel(ColiRun *run, float *out, const float *in, int64_t patches, int64_t channels)
    COLI_KERNEL(coli_by_channel);
