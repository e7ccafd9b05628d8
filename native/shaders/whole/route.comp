#version 450
// A workgroup routes one row. Each candidate counts those that beat it, which sorts them with no barrier between picks.
// Keys are integers, so whatever the scores, NaN included, the experts chosen are valid and distinct.
#include "shaders/whole/reduce.glsl"

layout(constant_id = 0) const uint SCORING = 0;
layout(push_constant) uniform Push { ColiRoutePush p; };

const uint MOST_GROUPS = 64;
shared uint keys[COLI_WHOLE_MOST_EXPERTS];
shared uint groups_by_rank[MOST_GROUPS];

Floats logits;
float largest, softmax_total;

float score(uint expert) {
  float logit = logits.at[expert];
  if (SCORING == COLI_SCORE_SOFTMAX) return exp(logit - largest) / softmax_total;
  return SCORING == COLI_SCORE_SIGMOID ? logistic(logit) : sqrt(softplus(logit));
}

float merit(uint expert) {
  if (p.by_logit != 0) return logits.at[expert];
  return is_set(p.bias) ? score(expert) + Floats(p.bias).at[expert] : score(expert);
}

// In the order of the floats, with one zero.
uint key_of(float value) {
  uint bits = floatBitsToUint(value);
  return bits > 0x80000000u ? ~bits : bits | 0x80000000u;
}

// Ties go to the lower number.
uint rank_of(uint number, uint count) {
  uint own = keys[number], rank = 0;
  for (uint i = 0; i < count; i++) rank += uint(keys[i] > own || (keys[i] == own && i < number));
  return rank;
}

void rank_groups(uint size) {
  uint group = gl_LocalInvocationID.x;
  if (group < p.groups) {
    float best = LOWEST, second = LOWEST;
    for (uint i = 0; i < size; i++) {
      float next = merit(group * size + i);
      second = max(second, min(best, next));
      best = max(best, next);
    }
    keys[group] = key_of(p.by_best != 0 || size == 1 ? best : best + second);
  }
  barrier();
  if (group < p.groups) groups_by_rank[rank_of(group, p.groups)] = group;
  barrier();
}

// Candidates are the experts of the kept groups, the best group's first.
uint expert_of(uint candidate, uint size) {
  return p.kept_groups < p.groups ? groups_by_rank[candidate / size] * size + candidate % size : candidate;
}

void main() {
  uint thread = gl_LocalInvocationID.x, width = p.experts + p.always;
  logits = row_of(p.scores, gl_WorkGroupID.x, width);
  if (SCORING == COLI_SCORE_SOFTMAX) {
    largest = LOWEST;
    softmax_total = 0;
    for (uint i = thread; i < width; i += THREADS) largest = max(largest, logits.at[i]);
    largest = group_largest(largest);
    for (uint i = thread; i < width; i += THREADS) softmax_total += exp(logits.at[i] - largest);
    softmax_total = group_sum(softmax_total);
  }
  uint size = p.experts / max(p.groups, 1), candidates = p.kept_groups < p.groups ? p.kept_groups * size : p.experts;
  if (p.kept_groups < p.groups) rank_groups(size);
  for (uint i = thread; i < candidates; i += THREADS) keys[i] = key_of(merit(expert_of(i, size)));
  barrier();

  uint ranks[COLI_WHOLE_MOST_EXPERTS / THREADS];
  float chosen = 0;
  for (uint i = thread; i < candidates; i += THREADS) {
    ranks[i / THREADS] = rank_of(i, candidates);
    if (ranks[i / THREADS] < p.top_k) chosen += score(expert_of(i, size));
  }
  for (uint i = p.experts + thread; i < width; i += THREADS) chosen += score(i);
  float divisor = p.renormalise != 0 ? group_sum(chosen) + 1e-20 : 1;
  float scale = is_set(p.gain) ? p.scale * Floats(p.gain).at[0] : p.scale;

  Words routes = Words(at(p.routes, gl_WorkGroupID.x, 8 * p.top_k));
  for (uint i = thread; i < candidates; i += THREADS) {
    uint rank = ranks[i / THREADS], expert = expert_of(i, size);
    if (rank >= p.top_k) continue;
    routes.at[2 * rank] = expert;
    routes.at[2 * rank + 1] = floatBitsToUint(score(expert) / divisor * scale);
  }
  for (uint i = p.experts + thread; i < width; i += THREADS) logits.at[i] = score(i) / divisor * scale;
}
