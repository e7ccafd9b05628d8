// Twins of the routers.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/router/route.h"
#include "kernels/rows.h"

extern const ColiShader coli_shader_whole_route;

_Static_assert(sizeof(ColiRoute) == 8 && COLI_MOST_GROUPS == 64, "route.comp has these");
_Static_assert(COLI_MAX_CHUNK <= 65535, "a batch's rows lie along one axis");

static void route(ColiWhole *whole, ColiRoute *routes, float *scores, int64_t rows, const ColiScoring *scoring,
                  bool by_logit) {
  ColiRoutePush push = {.routes = coli_writes(whole, routes),
                        .scores = coli_writes(whole, scores),
                        .bias = coli_reads(whole, scoring->bias),
                        .gain = coli_reads(whole, scoring->gain),
                        .experts = scoring->experts,
                        .always = scoring->shared,
                        .top_k = scoring->top_k,
                        .groups = scoring->groups,
                        .kept_groups = scoring->kept_groups,
                        .by_logit = by_logit,
                        .by_best = scoring->by_best,
                        .renormalise = scoring->renormalise,
                        .scale = scoring->scale};
  uint32_t kind = scoring->softmax         ? COLI_SCORE_SOFTMAX
                  : scoring->root_softplus ? COLI_SCORE_ROOT_SOFTPLUS
                                           : COLI_SCORE_SIGMOID;
  coli_record_groups(whole, &coli_shader_whole_route, kind, &push, sizeof push, rows);
}

void coli_route_softmax(ColiRun *run, ColiRoute *routes, float *scores, int64_t experts, int64_t top_k,
                        bool renormalise) {
  ColiScoring scoring = {.experts = experts, .top_k = top_k, .renormalise = renormalise, .scale = 1, .softmax = true};
  route(coli_whole_of(run), routes, scores, run->rows, &scoring, true);
}

static bool has_media_bias(const ColiRun *run, const ColiScoring *scoring, int64_t row) {
  return scoring->media_apart && coli_is_media_row(run, row);
}

// A dispatch for each run of rows with one bias. A family that routes by a table doesn't come here.
void coli_route_scored(ColiRun *run, ColiRoute *routes, float *scores, ColiScoring scoring) {
  for (int64_t row = 0, end; row < run->rows; row = end) {
    bool is_media = has_media_bias(run, &scoring, row);
    for (end = row + 1; end < run->rows && has_media_bias(run, &scoring, end) == is_media;) end++;
    ColiScoring these = scoring;
    if (is_media && !(these.bias = scoring.media_bias))
      coli_fail(run->error, COLI_ERROR_FORMAT,
                "The checkpoint lacks its routers' biases for images. Download the weights again, or send only text.");
    route(coli_whole_of(run), routes + row * scoring.top_k, scores + row * (scoring.experts + scoring.shared),
          end - row, &these, false);
  }
}
