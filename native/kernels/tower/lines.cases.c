#include "kernels/tower/lines.h"

#include "cases/cases.h"

COLI_CASES(coli_gather_squares, 0, (rows, across, side, channels), {1, 1, 3, 5}, {36, 6, 3, 16}, {35, 7, 3, 17},
           {380, 19, 2, 131}, COLI_BENCH(1024, 32, 3, 1024)) {
  int64_t down = s.rows / s.across, squares = coli_ceil_div(down, s.side) * coli_ceil_div(s.across, s.side);
  run->encoding = &(ColiMedia){.grid = {1, down, s.across}};
  COLI_CALL(run, case_outputs(squares * s.side * s.side * s.channels), case_inputs(s.rows * s.channels), s.side,
            s.channels);
}

COLI_CASES(coli_frame_lines, 0, (rows, across, width), {1, 1, 3}, {5, 5, 16}, {12, 4, 17}, COLI_BENCH(1024, 32, 5120)) {
  int64_t down = s.rows / s.across, framed = s.rows + down + 2;
  run->encoding = &(ColiMedia){.grid = {1, 3 * down - 1, 3 * s.across}, .layout = {1, 1, framed}};
  COLI_CALL(run, case_outputs(framed * s.width), case_inputs(s.rows * s.width),
            (ColiFrame){case_inputs(s.width), case_inputs(s.width), case_inputs(s.width), 3, s.width});
}
