#include "kernels/lookup/recall.h"

#include "cases/cases.h"

COLI_CASES(coli_recall, 1e-5, (rows, width, streams, text_only), COLI_WIDTHS(2), {9, 17, 3, true},
           COLI_BENCH(64, 4096, 4)) {
  int64_t row = s.streams * s.width;
  if (s.text_only) case_media_rows(run);
  COLI_CALL(run, case_outputs(s.rows * row),
            (ColiRecall){case_inputs(s.rows * row), case_inputs(s.rows * row), case_inputs(s.rows * s.width),
                         case_inputs(row), case_inputs(row), 1, s.streams, s.width, 1e-6, s.text_only});
}
