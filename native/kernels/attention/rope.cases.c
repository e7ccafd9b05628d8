#include "kernels/attention/rope.h"

#include "cases/cases.h"

// The first session gets two images, whose places are spelt out here. Height and width have one pair each.
static void expect_images(ColiRun *run, double *expected, int64_t dims, int64_t lag) {
  static const ColiMedia images[] = {{.layout = {1, 2, 3}, .position = 1}, {.layout = {1, 2, 2}, .position = 8}};
  static const int places[][3] = {{0, 0, 0}, {1, 1, 1}, {1, 1, 2}, {1, 1, 3}, {1, 2, 1}, {1, 2, 2}, {1, 2, 3},
                                  {4, 4, 4}, {5, 5, 5}, {5, 5, 6}, {5, 6, 5}, {5, 6, 6}, {7, 7, 7}, {8, 8, 8}};
  static ColiSpan spans[2];
  run->spans = memcpy(spans, run->spans, (size_t)run->span_count * sizeof *spans);
  spans[0].media = images;
  spans[0].media_count = COLI_COUNT(images);
  for (int64_t row = 0; row < run->rows; row++) {
    for (int64_t pair = 0, at = run->positions[row] - lag; pair < dims / 2; pair++) {
      int64_t position = row < spans[0].rows && at >= 0 ? places[at][pair < 3 ? pair : 0] : at;
      double angle = (double)position * pow(1e4, -2.0 * (double)pair / (double)dims);
      expected[row * dims + pair] = 1.2 * cos(angle);
      expected[row * dims + dims / 2 + pair] = 1.2 * sin(angle);
    }
  }
}

COLI_CASES(coli_rope_table, 1e-6, (rows, dims, past, scaling, spatial, lag), {1, 2}, {3, 16, 9, COLI_ROPE_LINEAR},
           {3, 34, 900, COLI_ROPE_BANDED}, {300, 128, 5000, COLI_ROPE_YARN}, {21, 12, 0, COLI_ROPE_PLAIN, true},
           {15, 12, 4, COLI_ROPE_PLAIN, true, 3}, COLI_BENCH(64, 128, 4096)) {
  case_past(s.past);
  float *table = case_outputs(s.rows * s.dims);
  if (s.spatial) expect_images(run, case_reference(table), s.dims, s.lag);
  COLI_CALL(run, table, s.dims,
            (ColiRope){.theta = 1e4,
                       .scaling = s.scaling,
                       .factor = 8,
                       .trained_context = 512,
                       .slow_turns = 1,
                       .fast_turns = 32,
                       .amplitude = 1.2,
                       .lag = s.lag,
                       .spatial = s.spatial,
                       .height_pairs = 1,
                       .width_pairs = 1});
}

COLI_CASES(coli_rope, 1e-6, (rows, pairs, heads, first, adjacent, inverse), COLI_WIDTHS(2), {3, 17, 3, 5, false, true},
           {3, 17, 3, 5, true}, COLI_BENCH(64, 64, 32)) {
  int64_t dims = 2 * s.pairs, head_dim = s.first + dims;
  COLI_CALL(run, case_outputs(s.rows * s.heads * head_dim), case_inputs(s.rows * dims),
            (ColiRotation){s.heads, head_dim, s.first, dims, s.adjacent, s.inverse});
}
