#version 450
// A thread rotates one pair.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiRopePush p; };

void main() {
  uint head = item_number() / p.pairs, pair = item_number() % p.pairs, row = head / p.heads;
  if (row >= p.rows) return;
  Floats x = row_of(p.x, head, p.head_dim), table = row_of(p.table, row, 2 * p.pairs);
  uint i = p.first + (p.adjacent != 0 ? 2 * pair : pair), j = i + (p.adjacent != 0 ? 1 : p.pairs);
  float a = x.at[i], b = x.at[j], cosine = table.at[pair], sine = table.at[p.pairs + pair] * p.direction;
  x.at[i] = a * cosine - b * sine;
  x.at[j] = b * cosine + a * sine;
}
