#include "kernels/tower/patches.h"

#include "cases/cases.h"

COLI_CASES(coli_grid_angles, 1e-6, (rows, across, merge, pairs, axis_count, first_axis, reversed, interleaved),
           {1, 1, 1, 1, 2, COLI_AXIS_HEIGHT}, {24, 6, 2, 18, 2, COLI_AXIS_HEIGHT}, {360, 12, 3, 13, 3, COLI_AXIS_TIME},
           {15, 5, 1, 4, 2, COLI_AXIS_WIDTH, true, true}, COLI_BENCH(1024, 32, 2, 18, 2, COLI_AXIS_HEIGHT)) {
  run->encoding = &(ColiMedia){.grid = {1, s.rows / s.across, s.across}};
  COLI_CALL(run, case_outputs(s.rows * 2 * s.axis_count * s.pairs),
            (ColiGridRope){1e4, s.merge, s.pairs, s.axis_count, s.first_axis, s.reversed, s.interleaved});
}

// The table is stretched along one axis, and squeezed along the other.
COLI_CASES(coli_add_positions, 1e-6, (rows, across, merge, channels, corners), {1, 1, 1, 3, true}, {1, 1, 1, 3},
           {40, 4, 2, 17, true}, {40, 4, 2, 64}, {144, 6, 3, 131}, COLI_BENCH(1024, 32, 2, 1152, true)) {
  run->encoding = &(ColiMedia){.grid = {1, s.rows / s.across, s.across}};
  COLI_CALL(run, case_outputs(s.rows * s.channels),
            (ColiPositionTable){case_inputs(5 * 7 * s.channels), 5, 7, s.channels, s.merge, s.corners});
}

COLI_CASES(coli_by_channel, 0, (rows, channels, patches), COLI_WIDTHS(4), {3, 5, 9}, COLI_BENCH(256, 1024, 4)) {
  int64_t count = s.rows * s.patches * s.channels;
  COLI_CALL(run, case_outputs(count), case_inputs(count), s.patches, s.channels);
}
