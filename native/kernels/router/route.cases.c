#include "kernels/router/route.h"

#include "cases/cases.h"

COLI_CASES(coli_route_softmax, 1e-6, (rows, experts, top_k, renormalise), COLI_WIDTHS(1), {3, 16, 16},
           {40, 67, 8, true}, {2, 2048, 8, true}, COLI_BENCH(64, 128, 8, true)) {
  COLI_CALL(run, case_route_outputs(s.rows * s.top_k), case_outputs(s.rows * s.experts), s.experts, s.top_k,
            s.renormalise);
}

COLI_CASES(coli_route_scored, 1e-6, (rows, experts, top_k, groups, shared, root_softplus, by_table, softmax, media),
           {20, 19, 4, .media = true}, {5, 36, 4, 4, .softmax = true}, COLI_WIDTHS(1), {40, 68, 6, 4}, {3, 17, 4, 0, 2},
           {3, 19, 4, .root_softplus = true}, {5, 9, 2, .by_table = true}, COLI_BENCH(64, 256, 8, 8)) {
  if (s.media) case_media_rows(run);
  COLI_CALL(run, case_route_outputs(s.rows * s.top_k), case_outputs(s.rows * (s.experts + s.shared)),
            (ColiScoring){.experts = s.experts,
                          .top_k = s.top_k,
                          .root_softplus = s.root_softplus,
                          .bias = case_inputs(s.experts),
                          .table = s.by_table ? case_numbers(CASE_VOCABULARY * s.top_k, s.experts) : NULL,
                          .renormalise = s.top_k > 1,
                          .scale = 2.5,
                          .gain = s.shared ? case_inputs(1) : NULL,
                          .shared = s.shared,
                          .groups = s.groups,
                          .kept_groups = s.groups / 2,
                          .by_best = s.softmax,
                          .softmax = s.softmax,
                          .media_apart = s.media,
                          .media_bias = s.media ? case_inputs(s.experts) : NULL});
}

COLI_CASES(coli_route_within_margin, 1e-6, (rows, experts, top_k), COLI_WIDTHS(1), {9, 16, 2}, COLI_BENCH(64, 16, 2)) {
  COLI_CALL(run, case_route_outputs(s.rows * s.top_k), case_outputs(s.rows * s.experts), s.experts, s.top_k, 0.3);
}
