#pragma once

#include "runtime/base/error.h"
#include "runtime/serve/scores.h"

enum { COLI_MAX_TOP_LOGPROBS = 32 };

typedef struct {
  double temperature;         // 0 is greedy
  int64_t top_k;              // 0 keeps all
  double top_p;               // of the mass that top-k kept
  uint64_t random;            // the seed, advanced by each draw
  double presence, frequency; // taken from the score of a token of the reply: once, and for each time
  double repetition;          // shrinks the score of any earlier token; 0 and 1 leave it
} ColiSampler;

// Room for one choice at a time among `count` tokens.
typedef struct {
  int64_t count;
  float *scores, *sums;
  ColiCandidate *candidates;
  int32_t *seen; // all zeros between choices
} ColiSamplerRoom;

typedef struct {
  const float *logits;    // finite
  const uint8_t *allowed; // a bit for each token, the lowest first, and some are set; or NULL for all
  const int32_t *tokens;  // the prompt and the reply so far
  int64_t prompt_tokens, length;
} ColiChoice;

// Of the model's own softmax.
typedef struct {
  double logprob;
  int64_t count;
  ColiCandidate top[COLI_MAX_TOP_LOGPROBS]; // the likeliest first
} ColiLogprobs;

// Close it after a failure too.
bool coli_sampler_room_open(ColiSamplerRoom *room, int64_t count, ColiError *error);
void coli_sampler_room_close(ColiSamplerRoom *room);

// Penalties come first, then the mask, top-k, temperature and top-p. It draws one random number, unless it is greedy.
int32_t coli_sample(ColiSampler *sampler, ColiSamplerRoom *room, const ColiChoice *choice);
// A token that the model never makes has -INFINITY.
ColiLogprobs coli_logprobs(ColiSamplerRoom *room, const float *logits, int32_t token, int64_t top);
