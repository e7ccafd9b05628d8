#version 450
// Copies the first values of each group. A thread for each value.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiSlicePush p; };

void main() {
  uint group = item_number() / p.count, i = item_number() % p.count;
  if (group >= p.groups) return;
  Floats to = row_of(p.to, group, p.to_width);
  to.at[i] = row_of(p.from, group, p.from_width).at[i];
}
