#version 450
// The gated delta rule. Columns of a head's matrix don't interact, so a thread holds one through all the tokens.
#include "shaders/whole/common.glsl"

layout(constant_id = 0) const uint KEY_DIM = 1;
layout(push_constant) uniform Push { ColiDeltaPush p; };

void main() {
  uint head = item_number() / p.value_dim, column = item_number() % p.value_dim;
  if (head >= p.value_heads) return;
  Floats state = row_of(p.state, head, KEY_DIM * p.value_dim);
  float held[KEY_DIM];
  for (uint i = 0; i < KEY_DIM; i++) held[i] = p.fresh != 0 ? 0 : state.at[i * p.value_dim + column];

  for (uint row = p.first_row; row < p.first_row + p.rows; row++) {
    uint value_head = row * p.value_heads + head, key_head = value_head / (p.value_heads / p.key_heads);
    Floats q = row_of(p.q, key_head, KEY_DIM), k = row_of(p.k, key_head, KEY_DIM);
    Floats decay = row_of(p.decay, value_head, p.by_channel != 0 ? KEY_DIM : 1);
    float recalled = 0, sum = 0;
    for (uint i = 0; i < KEY_DIM; i++) {
      held[i] *= decay.at[i * p.by_channel];
      recalled = fma(held[i], k.at[i], recalled);
    }
    float change = (row_of(p.v, value_head, p.value_dim).at[column] - recalled) * Floats(p.beta).at[value_head];
    for (uint i = 0; i < KEY_DIM; i++) {
      held[i] = fma(k.at[i], change, held[i]);
      sum = fma(held[i], q.at[i], sum);
    }
    Floats to = row_of(p.outputs, value_head, p.value_dim);
    to.at[column] = sum;
  }
  for (uint i = 0; i < KEY_DIM; i++) state.at[i * p.value_dim + column] = held[i];
}
