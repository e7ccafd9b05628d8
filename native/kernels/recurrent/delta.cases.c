#include "kernels/recurrent/delta.h"

#include "cases/cases.h"

COLI_CASES(coli_delta_rule, 1e-5, (rows, value_dim, key_dim, key_heads, past, by_channel, bounded),
           COLI_WIDTHS(9, 1, 5), {7, 20, 16, 2, 0, true}, {7, 80, 35, 2, 3, true, true}, {200, 5, 3, 1, 2},
           COLI_BENCH(64, 128, 128, 8, 100)) {
  case_past(s.past);
  int64_t heads = 2 * s.key_heads, keys = s.rows * s.key_heads * s.key_dim, values = s.rows * heads * s.value_dim;
  int64_t decays = s.by_channel ? heads * s.key_dim : heads;
  case_macs(3 * values * s.key_dim);
  COLI_CALL(run, case_outputs(values),
            (ColiDelta){.q = case_outputs(keys),
                        .k = case_outputs(keys),
                        .v = case_inputs(values),
                        .decay = case_outputs(s.rows * decays),
                        .beta = case_outputs(s.rows * heads),
                        .log_rate = case_inputs(heads),
                        .decay_bias = case_inputs(decays),
                        .state = case_state(COLI_STATE_SEQUENCE, heads * s.key_dim * s.value_dim, 1, 0),
                        .key_heads = s.key_heads,
                        .value_heads = heads,
                        .key_dim = s.key_dim,
                        .value_dim = s.value_dim,
                        .by_channel = s.by_channel,
                        .lower_bound = s.bounded ? -5 : 0});
}
