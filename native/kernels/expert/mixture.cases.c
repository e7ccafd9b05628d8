#include "kernels/expert/mixture.h"
#include "cases/cases.h"

#define SHAPES(format)                                                                                                 \
  {1, 7, 5, 3, 1, format}, { 9, 70, 150, 4, 2, format }

COLI_CASES(coli_mixture, 4e-6, (rows, width, inner, experts, top_k, format), COLI_EACH_FORMAT(SHAPES),
           {60, 16, 16, 70, 3}, {150, 64, 20, 2, 2}, COLI_BENCH(64, 2048, 512, 8, 2, COLI_INT4)) {
  int64_t picks = s.rows * s.top_k;
  const int64_t *first = case_numbers(s.rows, s.experts);
  const float *weights = case_inputs(picks);
  ColiRoute *routes = case_scratch(picks * sizeof *routes);
  for (int64_t i = 0; i < picks; i++) routes[i] = (ColiRoute){(first[i / s.top_k] + i) % s.experts, weights[i]};
  run->packed = case_scratch(s.rows * coli_input_row_bytes(COLI_INPUT_BY_32, s.width));
  // An inner activation's last bit can move it to the next of 127 integers.
  if (coli_is_tiled(s.format)) case_tolerance(4e-3);
  case_macs(3 * picks * s.width * s.inner);
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width),
            case_experts(s.format, s.experts, s.width, s.inner), routes, s.top_k, s.width, (ColiActivation){0},
            (ColiMixtureScratch){case_scratch(2 * picks * sizeof(int32_t)),
                                 case_scratch(picks * coli_inner_row_bytes(s.inner)),
                                 case_scratch(picks * s.width * sizeof(float))});
}
