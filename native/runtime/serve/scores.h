// Passes over a row of the vocabulary's scores, in the baseline processor's vectors. Ties go to the lower id.
#pragma once

#include "runtime/base/util.h"

// A pass judges this many scores at once, and looks at single ones only in a block that matters.
enum { COLI_SCORE_BLOCK = 64 };

typedef struct {
  float score;
  int32_t token;
} ColiCandidate;

// Part of a larger array, the best last.
typedef struct {
  ColiCandidate *items;
  int64_t count;
} ColiCandidates;

bool coli_all_finite(const float *scores, int64_t count);
ColiCandidate coli_best_score(const float *scores, int64_t count);
// Those of at least `floor`, in the order of their ids. `room` holds `count`.
ColiCandidates coli_scores_from(const float *scores, int64_t count, float floor, ColiCandidate *room);
// The best `limit` that are finite.
ColiCandidates coli_best_scores(const float *scores, int64_t count, int64_t limit, ColiCandidate *room);
// The best, until there are `limit` or their scores reach `mass`.
ColiCandidates coli_keep_best(ColiCandidates from, int64_t limit, double mass);
// Sets `weights`, which may be `scores` and has whole blocks, to exp((score - peak) * scale), and each of `sums` to a
// block's sum. Answers the sum of all.
double coli_exponentiate(const float *scores, int64_t count, float peak, float scale, float *weights, float *sums);
