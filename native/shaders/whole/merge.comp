#version 450
// Joins the parts of the segments that a query sees, in their order. A thread for each channel of each query.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiMergePush p; };

void main() {
  uint head = item_number() / p.head_dim, channel = item_number() % p.head_dim, row = head / p.heads;
  if (row >= p.rows) return;
  uint position = p.position + row, last = position / COLI_SEGMENT_TOKENS - p.first_segment;
  uint first = (max(position + 1, p.window) - p.window) / COLI_SEGMENT_TOKENS - p.first_segment;
  Floats parts = row_of(p.parts, head, p.segments * (2 + p.head_dim));

  float sink = is_set(p.sinks) ? Floats(p.sinks).at[head % p.heads] : LOWEST, largest = sink;
  for (uint segment = first; segment <= last; segment++) largest = max(largest, parts.at[segment * (2 + p.head_dim)]);
  float total = is_set(p.sinks) ? exp(sink - largest) : 0, sum = 0;
  for (uint segment = first; segment <= last; segment++) {
    uint part = segment * (2 + p.head_dim);
    float fade = exp(parts.at[part] - largest);
    total = fma(parts.at[part + 1], fade, total);
    sum = fma(parts.at[part + 2 + channel], fade, sum);
  }
  Floats to = row_of(p.outputs, head, p.head_dim);
  to.at[channel] = sum / total;
}
