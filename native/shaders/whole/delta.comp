#version 450
// The gated delta rule. Columns of a head's matrix don't interact, so a workgroup takes a strip of them through all the
// tokens. The strip stays in registers: SHARERS threads have each column's rows in turn.
#include "shaders/whole/common.glsl"

layout(constant_id = 0) const uint KEY_DIM = 1;
layout(push_constant) uniform Push { ColiDeltaPush p; };

const uint STRIP = COLI_DELTA_STRIP, SHARERS = THREADS / STRIP, OWN = (KEY_DIM + SHARERS - 1) / SHARERS;

// Two sums a token, which take turns, so each needs one barrier.
shared float terms[2][THREADS];

float column_sum(uint turn, float term) {
  terms[turn][gl_LocalInvocationID.x] = term;
  barrier();
  float sum = 0;
  for (uint i = 0; i < THREADS; i += STRIP) sum += terms[turn][i + gl_LocalInvocationID.x % STRIP];
  return sum;
}

void main() {
  uint strips = ceil_div(p.value_dim, STRIP), head = group_number() / strips, sharer = gl_LocalInvocationID.x / STRIP;
  if (head >= p.value_heads) return;
  uint wanted = group_number() % strips * STRIP + gl_LocalInvocationID.x % STRIP, column = min(wanted, p.value_dim - 1);
  bool exists = wanted == column;
  Floats state = row_of(p.state, head, KEY_DIM * p.value_dim);
  float held[OWN], keys[OWN];
  for (uint n = 0; n < OWN; n++) {
    uint i = n * SHARERS + sharer;
    held[n] = p.fresh == 0 && exists && i < KEY_DIM ? state.at[i * p.value_dim + column] : 0;
  }

  for (uint row = p.first_row; row < p.first_row + p.rows; row++) {
    uint value_head = row * p.value_heads + head, key_head = value_head / (p.value_heads / p.key_heads);
    Floats q = row_of(p.q, key_head, KEY_DIM), k = row_of(p.k, key_head, KEY_DIM);
    Floats decay = row_of(p.decay, value_head, p.by_channel != 0 ? KEY_DIM : 1);
    float recalled = 0, sum = 0;
    // Rows past the matrix's end have a key of 0, and so stay 0.
    for (uint n = 0; n < OWN; n++) {
      uint i = min(n * SHARERS + sharer, KEY_DIM - 1);
      float key = k.at[i];
      keys[n] = i == n * SHARERS + sharer ? key : 0;
      held[n] *= decay.at[i * p.by_channel];
      recalled = fma(held[n], keys[n], recalled);
    }
    float value = row_of(p.v, value_head, p.value_dim).at[column], beta = Floats(p.beta).at[value_head];
    float change = (value - column_sum(0, recalled)) * beta;
    for (uint n = 0; n < OWN; n++) {
      held[n] = fma(keys[n], change, held[n]);
      sum = fma(held[n], q.at[min(n * SHARERS + sharer, KEY_DIM - 1)], sum);
    }
    sum = column_sum(1, sum);
    Floats to = row_of(p.outputs, value_head, p.value_dim);
    if (exists && sharer == 0) to.at[column] = sum;
  }
  for (uint n = 0; n < OWN; n++) {
    uint i = n * SHARERS + sharer;
    if (exists && i < KEY_DIM) state.at[i * p.value_dim + column] = held[n];
  }
}
