#include "kernels/residual/gated_streams.h"

#include "cases/cases.h"

COLI_CASES(coli_gated_streams_narrow, 1e-6, (rows, rank), COLI_WIDTHS(), COLI_BENCH(64, 320)) {
  COLI_CALL(run, case_outputs(s.rows * s.rank), 3, s.rank);
}

COLI_CASES(coli_gated_streams_read, 1e-6, (rows, width, streams), COLI_WIDTHS(3), COLI_BENCH(64, 4096, 4)) {
  int64_t all = s.rows * s.streams * s.width;
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(all), case_inputs(all), s.streams, s.width);
}

COLI_CASES(coli_gated_streams_write, 1e-6, (rows, width, streams), COLI_WIDTHS(3), COLI_BENCH(64, 4096, 4)) {
  COLI_CALL(run, case_outputs(s.rows * s.streams * s.width), case_inputs(s.rows * s.width),
            case_inputs(s.rows * s.streams), s.streams, s.width);
}
