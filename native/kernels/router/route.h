#pragma once

#include "runtime/model/run.h"

// One of the experts that a row goes through.
typedef struct {
  int32_t expert;
  float weight;
} ColiRoute;

// Keeps the `top_k` largest of each row's softmax, best first; ties go to the lower expert. Overwrites `scores`,
// [rows][experts].
void coli_route_softmax(ColiRun *run, ColiRoute *routes, float *scores, int64_t experts, int64_t top_k,
                        bool renormalise) COLI_KERNEL(coli_route_softmax);

enum { COLI_MOST_GROUPS = 64 };

typedef struct {
  int64_t experts, top_k;
  bool root_softplus;   // a score is sqrt(softplus(logit)) rather than sigmoid(logit)
  const float *bias;    // [experts], or NULL; it moves the choice, not the weights
  const int64_t *table; // [token][top_k] experts, which replace the choice; or NULL
  bool renormalise;
  double scale;
  const float *gain; // one learned factor on `scale`, or NULL
  int64_t shared;    // experts that are always chosen; their scores follow the others' and become their weights
  // Only the `kept_groups` of `groups` equal runs of experts whose best two sum highest can be chosen.
  int64_t groups, kept_groups;
  bool by_best; // a group's best expert counts alone
  bool softmax; // the scores are a softmax of the logits
  // A tower's rows have `media_bias` in place of `bias`. A checkpoint that lacks it can still route text.
  bool media_apart;
  const float *media_bias;
} ColiScoring;

// Scores the experts, by default each alone. Overwrites `scores`, [rows][experts + shared].
void coli_route_scored(ColiRun *run, ColiRoute *routes, float *scores, ColiScoring scoring)
    COLI_KERNEL(coli_route_scored);

// Keeps the `top_k` largest logits. Each is weighted by a softmax of its own, over itself and the logits that follow it
// by at most `margin` x max(itself, their size). Overwrites `logits`, [rows][experts].
void coli_route_within_margin(ColiRun *run, ColiRoute *routes, float *logits, int64_t experts, int64_t top_k,
                              double margin) COLI_KERNEL(coli_route_within_margin);
