#include "runtime/serve/sampler.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "runtime/base/memory.h"

bool coli_sampler_room_open(ColiSamplerRoom *room, int64_t count, ColiError *error) {
  room->count = count;
  room->scores = coli_allocate(coli_round_up(count, COLI_SCORE_BLOCK), sizeof *room->scores, error);
  room->sums = coli_allocate(coli_ceil_div(count, COLI_SCORE_BLOCK), sizeof *room->sums, error);
  room->candidates = coli_allocate(count, sizeof *room->candidates, error);
  room->seen = coli_allocate(count, sizeof *room->seen, error);
  return coli_ok(error);
}

void coli_sampler_room_close(ColiSamplerRoom *room) {
  free(room->scores);
  free(room->sums);
  free(room->candidates);
  free(room->seen);
}

// SplitMix64, scaled to [0, 1).
static double uniform(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15u;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
  z = (z ^ z >> 27) * 0x94d049bb133111ebu;
  return (double)((z ^ z >> 31) >> 11) * 0x1p-53;
}

static bool shrinks_repeats(const ColiSampler *sampler) { return sampler->repetition != 0 && sampler->repetition != 1; }

static bool penalises(const ColiSampler *sampler) {
  return sampler->presence != 0 || sampler->frequency != 0 || shrinks_repeats(sampler);
}

// `seen` is 1 for a token that has come, and one more for each time in the reply.
static void penalise(const ColiSampler *sampler, ColiSamplerRoom *room, const ColiChoice *choice) {
  int64_t first = shrinks_repeats(sampler) ? 0 : choice->prompt_tokens;
  for (int64_t at = first; at < choice->length; at++) {
    int32_t token = choice->tokens[at];
    if (token >= 0 && token < room->count) room->seen[token] += !room->seen[token] + (at >= choice->prompt_tokens);
  }
  for (int64_t at = first; at < choice->length; at++) {
    int32_t token = choice->tokens[at];
    if (token < 0 || token >= room->count || !room->seen[token]) continue;
    double score = room->scores[token], times = room->seen[token] - 1;
    if (shrinks_repeats(sampler)) score = score < 0 ? score * sampler->repetition : score / sampler->repetition;
    score -= times * sampler->frequency + (times > 0) * sampler->presence;
    room->scores[token] = (float)fmin(fmax(score, -FLT_MAX / 2), FLT_MAX / 2);
    room->seen[token] = 0;
  }
}

// A grammar allows few tokens or nearly all, so most of a mask's bytes are 0 or 255.
static void forbid(float *scores, int64_t count, const uint8_t *allowed) {
  static const float none[8] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY, -INFINITY};
  for (int64_t at = 0; at < count; at += 8, allowed++) {
    if (*allowed == 0) {
      memcpy(scores + at, none, sizeof none);
      continue;
    }
    for (unsigned left = *allowed ^ 255u; left; left &= left - 1) scores[at + __builtin_ctz(left)] = -INFINITY;
  }
}

static const float *scores_of(const ColiSampler *sampler, ColiSamplerRoom *room, const ColiChoice *choice) {
  if (!penalises(sampler) && !choice->allowed) return choice->logits;
  memcpy(room->scores, choice->logits, (size_t)room->count * sizeof *room->scores);
  if (penalises(sampler)) penalise(sampler, room, choice);
  if (choice->allowed) forbid(room->scores, room->count, choice->allowed);
  return room->scores;
}

static double total_of(ColiCandidates candidates) {
  double sum = 0;
  for (int64_t i = 0; i < candidates.count; i++) sum += candidates.items[i].score;
  return sum;
}

// These two answer -1 if rounding has left the point past the last weight.
static int32_t candidate_at(ColiCandidates candidates, double point) {
  for (int64_t i = candidates.count; i-- > 0;) {
    if ((point -= candidates.items[i].score) < 0) return candidates.items[i].token;
  }
  return -1;
}

static int32_t token_at(const ColiSamplerRoom *room, double point) {
  int64_t at = 0;
  for (const float *sum = room->sums; at < room->count && point >= *sum; at += COLI_SCORE_BLOCK) point -= *sum++;
  for (; at < room->count; at++) {
    if ((point -= room->scores[at]) < 0) return (int32_t)at;
  }
  return -1;
}

static int32_t draw(ColiSampler *sampler, ColiSamplerRoom *room, const float *scores, float peak) {
  float scale = (float)fmin(1 / sampler->temperature, FLT_MAX);
  double share = uniform(&sampler->random), total;
  ColiCandidates kept;
  if (sampler->top_k > 0 && sampler->top_k < room->count) {
    kept = coli_best_scores(scores, room->count, sampler->top_k, room->candidates);
    for (int64_t i = 0; i < kept.count; i++) kept.items[i].score = expf((kept.items[i].score - peak) * scale);
    total = total_of(kept);
  } else {
    total = coli_exponentiate(scores, room->count, peak, scale, room->scores, room->sums);
    if (sampler->top_p >= 1) return token_at(room, share * total);
    // All the tokens under this weight together have less than what top-p leaves out.
    float floor = (float)fmin((1 - sampler->top_p) * total / (double)room->count, 1);
    kept = coli_scores_from(room->scores, room->count, floor, room->candidates);
  }
  if (sampler->top_p < 1) kept = coli_keep_best(kept, kept.count, sampler->top_p * total);
  return candidate_at(kept, share * total_of(kept));
}

int32_t coli_sample(ColiSampler *sampler, ColiSamplerRoom *room, const ColiChoice *choice) {
  const float *scores = scores_of(sampler, room, choice);
  ColiCandidate best = coli_best_score(scores, room->count);
  int32_t drawn = sampler->temperature == 0 ? -1 : draw(sampler, room, scores, best.score);
  return drawn < 0 ? best.token : drawn;
}

ColiLogprobs coli_logprobs(ColiSamplerRoom *room, const float *logits, int32_t token, int64_t top) {
  float peak = coli_best_score(logits, room->count).score;
  double log_total = peak + log(coli_exponentiate(logits, room->count, peak, 1, room->scores, room->sums));
  ColiCandidates best = coli_best_scores(logits, room->count, top, room->candidates);
  // As a float, so that a token has one value here and among the top.
  ColiLogprobs logprobs = {token < room->count ? (float)(logits[token] - log_total) : -INFINITY, best.count, {{0, 0}}};
  for (int64_t i = 0; i < best.count; i++) {
    ColiCandidate candidate = best.items[best.count - 1 - i];
    logprobs.top[i] = (ColiCandidate){(float)(candidate.score - log_total), candidate.token};
  }
  return logprobs;
}
