// The cache of kernels/attention/pages.h, bit for bit, so that a snapshot moves between a GPU and a CPU.
#include "shaders/whole/common.glsl"

layout(constant_id = 0) const bool HALVES = false;
const uint PAGE = 16;

// One head's keys, [head_dim][PAGE], and then its values, [PAGE][head_dim]. A ring has `pages` pages.
ColiAddress head_page(ColiAddress cache, uint pages, uint kv_heads, uint head_dim, uint kv_head, uint position) {
  return at(cache, position / PAGE % pages * kv_heads + kv_head, 2 * PAGE * head_dim * (HALVES ? 2 : 4));
}

float cached(ColiAddress page, uint i) {
  return HALVES ? unpackHalf2x16(Words(page).at[i / 2] >> i % 2 * 16).x : Floats(page).at[i];
}
