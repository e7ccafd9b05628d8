#include "runtime/serve/sampler.h"

#include <math.h>

// SplitMix64, scaled to [0, 1).
static double uniform(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15u;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
  z = (z ^ z >> 27) * 0x94d049bb133111ebu;
  return (double)((z ^ z >> 31) >> 11) * 0x1p-53;
}

static bool beats(ColiCandidate a, ColiCandidate b) {
  return a.score > b.score || (a.score == b.score && a.token < b.token);
}

static void sift_down(ColiCandidate *heap, int64_t size, int64_t at) {
  ColiCandidate moving = heap[at];
  for (int64_t child; (child = 2 * at + 1) < size; at = child) {
    child += child + 1 < size && beats(heap[child + 1], heap[child]);
    if (!beats(heap[child], moving)) break;
    heap[at] = heap[child];
  }
  heap[at] = moving;
}

// Moves the best to the array's end until there are `limit`, or their scores reach `mass`, and answers how many.
// A heap does it in time linear in the vocabulary, since few are usually kept.
static int64_t keep_best(ColiCandidate *candidates, int64_t count, int64_t limit, double mass) {
  for (int64_t at = count / 2; at-- > 0;) sift_down(candidates, count, at);
  int64_t size = count;
  do {
    ColiCandidate best = candidates[0];
    candidates[0] = candidates[--size];
    sift_down(candidates, size, 0);
    candidates[size] = best;
    mass -= best.score;
  } while (count - size < limit && mass > 0);
  return count - size;
}

static double total(const ColiCandidate *candidates, int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; i++) sum += candidates[i].score;
  return sum;
}

int32_t coli_sample(ColiSampler *sampler, ColiCandidate *candidates, int64_t count) {
  ColiCandidate best = candidates[0];
  for (int64_t i = 1; i < count; i++) best = beats(candidates[i], best) ? candidates[i] : best;
  if (sampler->temperature == 0) return best.token;

  const ColiCandidate *end = candidates + count;
  if (sampler->top_k > 0 && sampler->top_k < count) {
    candidates += count - keep_best(candidates, count, sampler->top_k, INFINITY);
    count = end - candidates;
  }
  for (int64_t i = 0; i < count; i++) {
    candidates[i].score = expf((float)(((double)candidates[i].score - best.score) / sampler->temperature));
  }
  if (sampler->top_p < 1) {
    candidates += count - keep_best(candidates, count, count, sampler->top_p * total(candidates, count));
    count = end - candidates;
  }
  double left = uniform(&sampler->random) * total(candidates, count);
  for (int64_t i = 0; i < count; i++) {
    if ((left -= candidates[i].score) < 0) return candidates[i].token;
  }
  return best.token;
}
