#include "kernels/tower/lines.h"

#include <inttypes.h>

#include "kernels/rows.h"

static ColiGrid squares_of(ColiGrid grid, int64_t side) {
  return (ColiGrid){1, coli_ceil_div(grid.height, side), coli_ceil_div(grid.width, side)};
}

typedef struct {
  float *out;
  const float *in;
  ColiGrid grid;
  int64_t side, channels;
} Gathering;

static void gather_row(const Gathering *job, int64_t row) {
  int64_t side = job->side, patches = side * side, across = squares_of(job->grid, side).width;
  float *out = job->out + row * patches * job->channels;
  for (int64_t patch = 0; patch < patches; patch++) {
    int64_t y = row / across * side + patch / side, x = row % across * side + patch % side;
    bool inside = y < job->grid.height && x < job->grid.width;
    for (int64_t i = 0; i < job->channels; i++)
      out[i * patches + patch] = inside ? job->in[(y * job->grid.width + x) * job->channels + i] : 0;
  }
}
COLI_ROW_TASK(gather_rows, gather_row)

void coli_gather_squares(ColiRun *run, float *out, const float *in, int64_t side, int64_t channels) {
  ColiGrid grid = run->encoding->grid;
  run->rows = coli_grid_cells(squares_of(grid, side));
  coli_for_rows(run, run->rows, side * side * channels, gather_rows, &(Gathering){out, in, grid, side, channels});
}

static float *put_rows(float *out, const float *rows, int64_t values) {
  memcpy(out, rows, (size_t)values * sizeof *out);
  return out + values;
}

void coli_frame_lines(ColiRun *run, float *out, const float *in, ColiFrame frame) {
  ColiGrid squares = squares_of(run->encoding->grid, frame.side);
  int64_t rows = squares.height * (squares.width + 1) + 2, line_values = squares.width * frame.width;
  if (rows != coli_grid_cells(run->encoding->layout)) {
    coli_fail(run->error, COLI_ERROR_FORMAT,
              "An image of %" PRId64 " x %" PRId64 " squares takes %" PRId64 " tokens, not %" PRId64
              ". Send a layout of that many.",
              squares.height, squares.width, rows, coli_grid_cells(run->encoding->layout));
    return;
  }
  out = put_rows(out, frame.start, frame.width);
  for (int64_t line = 0; line < squares.height; line++) {
    out = put_rows(out, in + line * line_values, line_values);
    out = put_rows(out, frame.line_end, frame.width);
  }
  put_rows(out, frame.end, frame.width);
  run->rows = rows;
}
