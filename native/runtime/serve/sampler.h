#pragma once

#include "runtime/base/util.h"

typedef struct {
  double temperature; // 0 is greedy
  int64_t top_k;      // 0 keeps all
  double top_p;       // of the mass that top-k kept
  uint64_t random;    // the seed, advanced by each draw
} ColiSampler;

typedef struct {
  float score;
  int32_t token;
} ColiCandidate;

// Draws one of the candidates, whose scores are finite logits; ties go to the lower id. Overwrites them.
int32_t coli_sample(ColiSampler *sampler, ColiCandidate *candidates, int64_t count);
