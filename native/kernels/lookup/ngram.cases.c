#include "kernels/lookup/ngram.h"

#include "cases/cases.h"

COLI_CASES(coli_ngram_embed, 0, (rows, width, past, pad_breaks, media_breaks), {20, 5, 3, false, true}, {1, 3},
           {4, 16, 2}, {40, 67, 30, true}, COLI_BENCH(64, 128)) {
  static const int64_t sizes[] = {11, 13, 17, 19}, offsets[] = {0, 11, 24, 41};
  case_past(s.past);
  if (s.media_breaks) case_media_rows(run);
  case_bytes(s.rows * 4 * s.width * (2 + 4));
  COLI_CALL(run, case_outputs(s.rows * 4 * s.width),
            (ColiNgrams){.table = case_table(60, s.width),
                         .multipliers = case_numbers(3, INT64_MAX),
                         .sizes = sizes,
                         .offsets = offsets,
                         .token_ids = s.pad_breaks ? case_numbers(CASE_VOCABULARY, 8) : NULL,
                         .ids = case_scratch(s.rows * 4),
                         .history = case_state(COLI_STATE_HISTORY, 1, 1, 2),
                         .longest = 3,
                         .heads = 2,
                         .pad = 2,
                         .pad_breaks = s.pad_breaks,
                         .media_breaks = s.media_breaks});
}
