#include "kernels/router/route.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  ColiRoute *routes;
  float *scores;
  int64_t experts, top_k;
  bool renormalise;
} Routing;

// A step of an insertion sort of the best few, after `seen` others.
static inline void offer(ColiRoute *best, int64_t top_k, int64_t seen, ColiRoute route) {
  int64_t at = coli_min(seen, top_k);
  for (; at > 0 && route.weight > best[at - 1].weight; at--) {
    if (at < top_k) best[at] = best[at - 1];
  }
  if (at < top_k) best[at] = route;
}

// Whatever the scores, NaN included, the experts chosen are valid and distinct.
static void choose(ColiRoute *best, int64_t top_k, const float *scores, const float *bias, int64_t experts) {
  for (int32_t expert = 0; expert < experts; expert++)
    offer(best, top_k, expert, (ColiRoute){expert, bias ? scores[expert] + bias[expert] : scores[expert]});
}

static void route_row(const Routing *job, int64_t row) {
  int64_t experts = job->experts;
  float *scores = job->scores + row * experts, total = 0;
  ColiRoute *routes = job->routes + row * job->top_k;
  choose(routes, job->top_k, scores, NULL, experts);
  float largest = routes[0].weight;
  for (int64_t i = 0; i < experts; i += LANES)
    vstore_first(scores + i, vexp(vload_first(scores + i, experts - i) - largest), experts - i);
  for (int64_t i = 0; i < (job->renormalise ? job->top_k : experts); i++)
    total += scores[job->renormalise ? routes[i].expert : i];
  for (int64_t i = 0; i < job->top_k; i++) routes[i].weight = scores[routes[i].expert] / total;
}
COLI_ROW_TASK(route_rows, route_row)

void coli_route_softmax(ColiRun *run, ColiRoute *routes, float *scores, int64_t experts, int64_t top_k,
                        bool renormalise) {
  coli_for_rows(run, run->rows, 16 * experts, route_rows, &(Routing){routes, scores, experts, top_k, renormalise});
}

typedef struct {
  ColiRun *run;
  ColiRoute *routes;
  float *scores;
  ColiScoring scoring;
} Scoring;

static void look_up(const Scoring *job, ColiRoute *routes, int32_t token) {
  for (int64_t i = 0; i < job->scoring.top_k; i++) {
    int64_t expert = job->scoring.table[token * job->scoring.top_k + i];
    bool valid = expert >= 0 && expert < job->scoring.experts;
    if (!valid)
      coli_fail(job->run->error, COLI_ERROR_FORMAT,
                "The routing table sends token %d to expert %lld, which doesn't exist. Download the weights again.",
                token, (long long)expert);
    routes[i].expert = valid ? (int32_t)expert : 0;
  }
}

static void choose_in_groups(ColiRoute *routes, const float *scores, const float *bias, const ColiScoring *scoring) {
  int64_t size = scoring->experts / scoring->groups;
  float merits[COLI_MOST_GROUPS];
  ColiRoute kept[COLI_MOST_GROUPS];
  for (int64_t group = 0; group < scoring->groups; group++) {
    ColiRoute pair[2] = {0};
    choose(pair, scoring->by_best ? 1 : 2, scores + group * size, bias ? bias + group * size : NULL, size);
    merits[group] = pair[0].weight + pair[1].weight;
  }
  choose(kept, scoring->kept_groups, merits, NULL, scoring->groups);
  for (int64_t i = 0; i < scoring->kept_groups * size; i++) {
    int32_t expert = (int32_t)(kept[i / size].expert * size + i % size);
    offer(routes, scoring->top_k, i, (ColiRoute){expert, bias ? scores[expert] + bias[expert] : scores[expert]});
  }
}

static void score_alone(float *scores, int64_t count, bool root_softplus) {
  for (int64_t i = 0; i < count; i += LANES) {
    vf logits = vload_first(scores + i, count - i);
    vstore_first(scores + i, root_softplus ? vsoftplus(logits) : vsigmoid(logits), count - i);
  }
  for (int64_t i = 0; root_softplus && i < count; i++) scores[i] = sqrtf(scores[i]);
}

static void score_together(float *scores, int64_t count) {
  float largest = scores[0], total = 0;
  for (int64_t i = 1; i < count; i++) largest = fmaxf(largest, scores[i]);
  for (int64_t i = 0; i < count; i += LANES)
    vstore_first(scores + i, vexp(vload_first(scores + i, count - i) - largest), count - i);
  for (int64_t i = 0; i < count; i++) total += scores[i];
  for (int64_t i = 0; i < count; i++) scores[i] /= total;
}

static const float *bias_of(const Scoring *job, int64_t row) {
  if (!job->scoring.media_apart || !coli_is_media_row(job->run, row)) return job->scoring.bias;
  if (!job->scoring.media_bias)
    coli_fail(job->run->error, COLI_ERROR_FORMAT,
              "The checkpoint lacks its routers' biases for images. Download the weights again, or send only text.");
  return job->scoring.media_bias;
}

static void score_row(const Scoring *job, int64_t row) {
  const ColiScoring *scoring = &job->scoring;
  int64_t experts = scoring->experts, all = experts + scoring->shared;
  float *scores = job->scores + row * all, total = 1e-20f;
  ColiRoute *routes = job->routes + row * scoring->top_k;
  if (scoring->softmax) {
    score_together(scores, all);
  } else {
    score_alone(scores, all, scoring->root_softplus);
  }
  if (scoring->table) {
    look_up(job, routes, job->run->tokens[row]);
  } else if (scoring->kept_groups < scoring->groups) {
    choose_in_groups(routes, scores, bias_of(job, row), scoring);
  } else {
    choose(routes, scoring->top_k, scores, bias_of(job, row), experts);
  }
  for (int64_t i = 0; i < scoring->top_k; i++) total += scores[routes[i].expert];
  for (int64_t i = experts; i < all; i++) total += scores[i];
  float divisor = scoring->renormalise ? total : 1,
        scale = (float)scoring->scale * (scoring->gain ? *scoring->gain : 1);
  for (int64_t i = 0; i < scoring->top_k; i++) routes[i].weight = scores[routes[i].expert] / divisor * scale;
  for (int64_t i = experts; i < all; i++) scores[i] = scores[i] / divisor * scale;
}
COLI_ROW_TASK(score_rows, score_row)

void coli_route_scored(ColiRun *run, ColiRoute *routes, float *scores, ColiScoring scoring) {
  coli_for_rows(run, run->rows, 16 * scoring.experts, score_rows, &(Scoring){run, routes, scores, scoring});
}

typedef struct {
  ColiRoute *routes;
  float *logits;
  int64_t experts, top_k;
  float margin;
} Margins;

static void weigh_row(const Margins *job, int64_t row) {
  float *logits = job->logits + row * job->experts;
  ColiRoute *routes = job->routes + row * job->top_k;
  choose(routes, job->top_k, logits, NULL, job->experts);
  for (ColiRoute *route = routes; route < routes + job->top_k; route++) {
    float own = route->weight, total = 0;
    for (int64_t i = 0; i < job->experts; i++) {
      bool behind = (own - logits[i]) / fmaxf(fabsf(logits[i]), own) > job->margin;
      if (!behind) total += vexp(vsplat(logits[i] - own))[0];
    }
    route->weight = 1 / total;
    logits[route->expert] = -INFINITY; // it has no share in the later ones' softmax
  }
}
COLI_ROW_TASK(weigh_rows, weigh_row)

void coli_route_within_margin(ColiRun *run, ColiRoute *routes, float *logits, int64_t experts, int64_t top_k,
                              double margin) {
  coli_for_rows(run, run->rows, 16 * experts, weigh_rows, &(Margins){routes, logits, experts, top_k, (float)margin});
}
