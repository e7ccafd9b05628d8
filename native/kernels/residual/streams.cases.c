#include "kernels/residual/streams.h"

#include "cases/cases.h"

COLI_CASES(coli_streams_expand, 0, (rows, width, streams), COLI_WIDTHS(3), COLI_BENCH(64, 4096, 4)) {
  COLI_CALL(run, case_outputs(s.rows * s.streams * s.width), case_inputs(s.rows * s.width), s.streams, s.width);
}

COLI_CASES(coli_streams_weigh, 1e-6, (rows, streams, iterations), {1, 2}, {3, 4, 1}, {9, 3, 20},
           COLI_BENCH(64, 4, 20)) {
  int64_t count = s.iterations ? (2 + s.streams) * s.streams : s.streams;
  COLI_CALL(run, case_outputs(s.rows * count),
            (ColiMixing){case_inputs(count), case_inputs(3), s.streams, s.iterations, 1e-6});
}

COLI_CASES(coli_streams_read, 1e-6, (rows, width, streams, mean), COLI_WIDTHS(3), {2, 17, 3, true},
           COLI_BENCH(64, 4096, 4)) {
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.streams * s.width),
            s.mean ? NULL : case_inputs(s.rows * (s.streams + 2)), s.streams + 2, s.streams, s.width);
}

COLI_CASES(coli_streams_write, 1e-6, (rows, width, streams), COLI_WIDTHS(3), COLI_BENCH(64, 4096, 4)) {
  COLI_CALL(run, case_outputs(s.rows * s.streams * s.width), case_inputs(s.rows * s.width),
            case_inputs(s.rows * (2 + s.streams) * s.streams), s.streams, s.width);
}
