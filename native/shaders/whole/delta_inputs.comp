#version 450
// Readies the delta rule's inputs, in place. A workgroup takes one value head of a row, and the key head of its number.
#include "shaders/whole/reduce.glsl"

layout(constant_id = 0) const uint KEY_DIM = 1;
layout(push_constant) uniform Push { ColiDeltaPush p; };

void scale_to_length(Floats x, float wanted) {
  uint thread = gl_LocalInvocationID.x;
  float squares = 0;
  for (uint i = thread; i < KEY_DIM; i += THREADS) squares = fma(x.at[i], x.at[i], squares);
  float factor = wanted * inversesqrt(group_sum(squares) + 1e-6);
  for (uint i = thread; i < KEY_DIM; i += THREADS) x.at[i] *= factor;
}

void main() {
  uint thread = gl_LocalInvocationID.x, row = group_number() / p.value_heads, head = group_number() % p.value_heads;
  if (row >= p.rows) return;
  if (head < p.key_heads) {
    scale_to_length(row_of(p.q, row * p.key_heads + head, KEY_DIM), inversesqrt(float(KEY_DIM)));
    scale_to_length(row_of(p.k, row * p.key_heads + head, KEY_DIM), 1);
  }
  Floats beta = row_of(p.beta, row, p.value_heads);
  if (thread == 0) beta.at[head] = logistic(beta.at[head]);
  uint count = p.by_channel != 0 ? KEY_DIM : 1;
  Floats decay = row_of(p.decay, group_number(), count);
  float rate = exp(Floats(p.log_rate).at[head]);
  for (uint i = thread; i < count; i += THREADS) {
    float z = decay.at[i] + Floats(p.decay_bias).at[head * count + i];
    decay.at[i] = exp(p.lower_bound < 0 ? logistic(z * rate) * p.lower_bound : softplus(z) * -rate);
  }
}
