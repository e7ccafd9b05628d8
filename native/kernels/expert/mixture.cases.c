#include "kernels/expert/mixture.h"

#include "cases/cases.h"

#define SHAPES(format)                                                                                                 \
  {1, 7, 5, 3, 1, format}, { 9, 70, 150, 4, 2, format }

static ColiRoute *routes_of(int64_t rows, int64_t experts, int64_t top_k) {
  const int64_t *first = case_numbers(rows, experts);
  const float *weights = case_inputs(rows * top_k);
  ColiRoute *routes = case_scratch(rows * top_k * sizeof *routes);
  for (int64_t i = 0; i < rows * top_k; i++) routes[i] = (ColiRoute){(first[i / top_k] + i) % experts, weights[i]};
  return routes;
}

static ColiMixtureScratch scratch_of(int64_t picks, int64_t width, int64_t inner) {
  return (ColiMixtureScratch){case_scratch(2 * picks * sizeof(int32_t)),
                              case_scratch(picks * coli_inner_row_bytes(inner)),
                              case_scratch(picks * width * sizeof(float))};
}

COLI_CASES(coli_mixture, 4e-6, (rows, width, inner, experts, top_k, format), COLI_EACH_FORMAT(SHAPES),
           {60, 16, 16, 70, 3}, {150, 64, 20, 2, 2}, COLI_BENCH(64, 2048, 512, 8, 2, COLI_INT4)) {
  run->packed = case_scratch(s.rows * coli_input_row_bytes(COLI_INPUT_BY_32, s.width));
  // An inner activation's last bit can move it to the next of 127 integers.
  if (coli_is_tiled(s.format)) case_tolerance(4e-3);
  case_macs(3 * s.rows * s.top_k * s.width * s.inner);
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width),
            case_experts(s.format, s.experts, s.width, s.inner), routes_of(s.rows, s.experts, s.top_k), s.top_k,
            s.width, (ColiActivation){0}, scratch_of(s.rows * s.top_k, s.width, s.inner), (ColiRouter){0});
}

COLI_CASES(coli_biased_mixture, 4e-6, (rows, width, inner, experts, top_k, format), SHAPES(COLI_BF16),
           {3, 64, 128, 3, 2, COLI_SCALED_FP4}, COLI_BENCH(64, 2048, 512, 8, 2, COLI_SCALED_FP4)) {
  run->packed = case_scratch(s.rows * coli_input_row_bytes(COLI_INPUT_BY_32, s.width));
  const float *both = case_inputs(s.experts * 2 * s.inner);
  case_macs(3 * s.rows * s.top_k * s.width * s.inner);
  COLI_CALL(run, case_outputs(s.rows * s.width), case_inputs(s.rows * s.width),
            case_experts(s.format, s.experts, s.width, s.inner), routes_of(s.rows, s.experts, s.top_k), s.top_k,
            s.width, (ColiActivation){0}, scratch_of(s.rows * s.top_k, s.width, s.inner), (ColiRouter){0},
            (ColiBiases){both, both, case_inputs(s.experts * s.width), 1, 2});
}
