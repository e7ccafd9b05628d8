#include "kernels/attention/rope.h"

#include "cases/cases.h"

COLI_CASES(coli_rope_table, 1e-6, (rows, dims, past, scaling), {1, 2}, {3, 16, 9, COLI_ROPE_LINEAR},
           {3, 34, 900, COLI_ROPE_BANDED}, {300, 128, 5000, COLI_ROPE_YARN}, COLI_BENCH(64, 128, 4096)) {
  case_past(s.past);
  COLI_CALL(run, case_outputs(s.rows * s.dims), s.dims,
            (ColiRope){.theta = 1e4,
                       .scaling = s.scaling,
                       .factor = 8,
                       .trained_context = 512,
                       .slow_turns = 1,
                       .fast_turns = 32,
                       .amplitude = 1.2});
}

COLI_CASES(coli_rope, 1e-6, (rows, pairs, heads, first, adjacent, inverse), COLI_WIDTHS(2), {3, 17, 3, 5, false, true},
           {3, 17, 3, 5, true}, COLI_BENCH(64, 64, 32)) {
  int64_t dims = 2 * s.pairs, head_dim = s.first + dims;
  COLI_CALL(run, case_outputs(s.rows * s.heads * head_dim), case_inputs(s.rows * dims),
            (ColiRotation){s.heads, head_dim, s.first, dims, s.adjacent, s.inverse});
}
