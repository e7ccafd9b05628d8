#include "kernels/recurrent/convolution.h"

#include "cases/cases.h"

COLI_CASES(coli_convolve, 1e-6, (rows, width, taps, dilation, past, add_input), COLI_WIDTHS(4, 1, 21),
           {5, 256, 2, 3, 1, true}, COLI_BENCH(64, 8192, 4, 1, 100)) {
  case_past(s.past);
  const ColiState *history = case_state(COLI_STATE_HISTORY, s.width, 1, (s.taps - 1) * s.dilation);
  case_macs(s.rows * s.width * s.taps);
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width),
            (ColiConvolution){case_inputs(s.width * s.taps), history, s.taps, s.dilation, !s.add_input, s.add_input});
}
