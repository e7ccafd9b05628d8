#version 450
// A workgroup normalises one group of values. A thread writes only those that it reads, so it works in place.
#include "shaders/whole/reduce.glsl"

layout(push_constant) uniform Push { ColiNormPush p; };

void main() {
  uint group = group_number(), thread = gl_LocalInvocationID.x;
  if (group >= p.groups) return;
  Floats from = row_of(p.inputs, group, p.width), to = row_of(p.outputs, group, p.width);
  float mean = 0, squares = 0;
  if (p.centred != 0) {
    for (uint i = thread; i < p.width; i += THREADS) mean += from.at[i];
    mean = group_sum(mean) / p.width;
  }
  for (uint i = thread; i < p.width; i += THREADS) squares = fma(from.at[i] - mean, from.at[i] - mean, squares);
  float factor = inversesqrt(group_sum(squares) / p.width + p.eps);
  uint learned = group % p.learned_groups * p.width;
  for (uint i = thread; i < p.width; i += THREADS) {
    float value = (from.at[i] - mean) * factor;
    if (is_set(p.gain)) value *= Floats(p.gain).at[learned + i] + p.gain_offset;
    if (is_set(p.bias)) value += Floats(p.bias).at[learned + i];
    to.at[i] = value;
  }
}
