#include "runtime/serve/scores.h"

#include <float.h>
#include <math.h>

enum { BLOCK = COLI_SCORE_BLOCK, LANES = 4 };

typedef float Floats __attribute__((vector_size(4 * LANES)));
typedef uint32_t Bits __attribute__((vector_size(4 * LANES)));

COLI_INLINE Floats load(const float *from) {
  Floats values;
  memcpy(&values, from, sizeof values);
  return values;
}

COLI_INLINE Floats larger(Floats a, Floats b) {
#if defined(__x86_64__)
  return __builtin_ia32_maxps(a, b);
#else
  Bits first = (Bits)(a > b);
  return (Floats)(((Bits)a & first) | ((Bits)b & ~first));
#endif
}

// The last block of a row is copied, and filled with a score that nothing picks.
COLI_INLINE const float *block_at(const float *scores, int64_t count, int64_t at, float padded[BLOCK]) {
  if (at + BLOCK <= count) return scores + at;
  for (int i = 0; i < BLOCK; i++) padded[i] = at + i < count ? scores[at + i] : -FLT_MAX;
  return padded;
}

COLI_INLINE Floats largest_of_four(const float *from) {
  return larger(larger(load(from), load(from + LANES)), larger(load(from + 2 * LANES), load(from + 3 * LANES)));
}

COLI_INLINE float block_peak(const float *scores, int64_t count, int64_t at) {
  float padded[BLOCK];
  const float *block = block_at(scores, count, at, padded);
  Floats peaks = larger(larger(largest_of_four(block), largest_of_four(block + BLOCK / 4)),
                        larger(largest_of_four(block + BLOCK / 2), largest_of_four(block + 3 * BLOCK / 4)));
  peaks = larger(peaks, (Floats){peaks[2], peaks[3], peaks[0], peaks[1]});
  return larger(peaks, (Floats){peaks[1], peaks[0], peaks[3], peaks[2]})[0];
}

bool coli_all_finite(const float *scores, int64_t count) {
  Bits carries = {0}; // an exponent of all ones carries into the sign
  float padded[BLOCK];
  for (int64_t at = 0; at < count; at += BLOCK) {
    const float *block = block_at(scores, count, at, padded);
    for (int i = 0; i < BLOCK; i += LANES) carries |= ((Bits)load(block + i) & 0x7f800000u) + 0x00800000u;
  }
  return !((carries[0] | carries[1] | carries[2] | carries[3]) >> 31);
}

ColiCandidate coli_best_score(const float *scores, int64_t count) {
  int64_t first = 0;
  float highest = -FLT_MAX;
  for (int64_t at = 0; at < count; at += BLOCK) {
    float peak = block_peak(scores, count, at);
    if (peak <= highest) continue;
    highest = peak;
    first = at;
  }
  int64_t best = first;
  for (int64_t i = first + 1; i < coli_min(first + BLOCK, count); i++) best = scores[i] > scores[best] ? i : best;
  return (ColiCandidate){scores[best], (int32_t)best};
}

ColiCandidates coli_scores_from(const float *scores, int64_t count, float floor, ColiCandidate *room) {
  int64_t kept = 0;
  for (int64_t at = 0; at < count; at += BLOCK) {
    if (block_peak(scores, count, at) < floor) continue;
    for (int64_t i = at; i < coli_min(at + BLOCK, count); i++) {
      room[kept] = (ColiCandidate){scores[i], (int32_t)i};
      kept += scores[i] >= floor;
    }
  }
  return (ColiCandidates){room, kept};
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

// A heap does it in linear time, since few are usually kept.
ColiCandidates coli_keep_best(ColiCandidates from, int64_t limit, double mass) {
  ColiCandidate *heap = from.items;
  int64_t size = from.count;
  for (int64_t at = size / 2; at-- > 0;) sift_down(heap, size, at);
  while (size > 0 && from.count - size < limit && mass > 0) {
    ColiCandidate best = heap[0];
    heap[0] = heap[--size];
    sift_down(heap, size, 0);
    heap[size] = best;
    mass -= best.score;
  }
  return (ColiCandidates){heap + size, from.count - size};
}

// The peaks of the best `limit` blocks are so many scores, so no score under the least of them is wanted.
ColiCandidates coli_best_scores(const float *scores, int64_t count, int64_t limit, ColiCandidate *room) {
  if (limit == 0) return (ColiCandidates){room, 0};
  float floor = -FLT_MAX;
  int64_t blocks = coli_ceil_div(count, BLOCK);
  if (limit <= blocks) {
    for (int64_t i = 0; i < blocks; i++)
      room[i] = (ColiCandidate){fmaxf(block_peak(scores, count, i * BLOCK), floor), (int32_t)i};
    floor = coli_keep_best((ColiCandidates){room, blocks}, limit, INFINITY).items[0].score;
  }
  return coli_keep_best(coli_scores_from(scores, count, floor, room), limit, INFINITY);
}

// For x <= 0, within 2e-7 of the result: a power of two times Taylor's series. 0 where the result would be subnormal.
COLI_INLINE Floats exponential(Floats x) {
  const float rounder = 0x1.8p23f; // a sum with it has a whole number in its last bits
  Floats shifted = x * 1.44269504f + rounder, twos = shifted - rounder;
  Floats r = x - twos * 0.693359375f + twos * 2.12194440e-4f, r2 = r * r;
  Floats high = (1.0f / 24 + r * (1.0f / 120)) + r2 * (1.0f / 720 + r * (1.0f / 5040));
  Floats series = 1.0f + (r + r2 * ((0.5f + r * (1.0f / 6)) + r2 * high));
  return (Floats)(((Bits)series + ((Bits)shifted << 23)) & (Bits)(x > -86.0f));
}

double coli_exponentiate(const float *scores, int64_t count, float peak, float scale, float *weights, float *sums) {
  double total = 0;
  float padded[BLOCK];
  for (int64_t at = 0; at < count; at += BLOCK) {
    const float *block = block_at(scores, count, at, padded);
    Floats sum = {0};
    for (int i = 0; i < BLOCK; i += LANES) {
      Floats weight = exponential((load(block + i) - peak) * scale);
      memcpy(weights + at + i, &weight, sizeof weight);
      sum += weight;
    }
    total += *sums++ = (sum[0] + sum[1]) + (sum[2] + sum[3]);
  }
  return total;
}
