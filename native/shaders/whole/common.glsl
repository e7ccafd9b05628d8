// What every shader of a whole token begins with.
#include "shaders/memory.glsl"
#include "shaders/whole/push.h"

const uint THREADS = COLI_WHOLE_THREADS;
const float LOWEST = -3.402823466e38;
layout(local_size_x = COLI_WHOLE_THREADS) in;

// In a grid with a thread for each item.
uint item_number() { return group_number() * THREADS + gl_LocalInvocationID.x; }

Floats row_of(ColiAddress rows, uint row, uint width) { return Floats(at(rows, row, 4 * width)); }

// GLSL's own min and max may drop a NaN, and damaged weights have to reach the check of the logits.
float held_within(float x, float limit) { return x > limit ? limit : x < -limit ? -limit : x; }

// Division is only accurate up to 2^126.
float logistic(float x) { return 1 / (1 + exp(-held_within(x, 87))); }

// The built-in tanh may overflow to NaN, and loses its leading digits near 0.
float bounded_tanh(float x) {
  float s = x * x;
  return abs(x) < 0.2 ? x * (1 + s * (-1.0 / 3 + s * (2.0 / 15 - s * (17.0 / 315)))) : 2 * logistic(2 * x) - 1;
}

// log(1 + e^x) = max(x, 0) + 2 atanh(t / (2 + t)), with t = e^-|x|.
float softplus(float x) {
  float t = exp(-abs(x)), s = t / (2 + t), series = 1.0 / 15;
  for (int n = 13; n > 0; n -= 2) series = series * s * s + 1.0 / n;
  return max(x, 0) + 2 * s * series;
}
