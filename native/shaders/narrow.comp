#version 450
// A product for a few tokens, which memory bounds: each weight goes from memory to a register, once.
// A workgroup has 16 rows. A thread has four of them and every 32nd octet, and the 32 slices are added at the end.
// The order of each sum is fixed, so a token's bits depend neither on its batch nor on the size of a subgroup.
#include "shaders/product.glsl"

const uint QUADS = COLI_NARROW_OUTPUTS / 4, SLICES = COLI_PRODUCT_THREADS / QUADS;
const uint SUMS = COLI_NARROW_OUTPUTS * TOKENS; // of one matrix

// [matrix][token][row][slice]. The spare slice puts each sum's column in a bank of its own.
shared float partial[(1 + uint(GATED)) * SUMS * (SLICES + 1)];

float add_dot(float sum, vec4 a, vec4 b) {
  precise float added = fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
  return added;
}

void multiply(uint form, Matrix matrix, Work work, uint first_sum) {
  // Neighbouring threads read neighbouring words: those of other rows in a tile, and of other columns elsewhere.
  uint thread = gl_LocalInvocationIndex;
  uint quad = is_tiled(form) ? thread % QUADS : thread / SLICES;
  uint slice = is_tiled(form) ? thread / QUADS : thread % SLICES;

  ColiAddress lines[COLI_NARROW_TOKENS];
  vec4 sums[COLI_NARROW_TOKENS];
  [[unroll]] for (uint t = 0; t < TOKENS; t++) {
    lines[t] = inputs_of(work, t);
    sums[t] = vec4(0);
  }
  for (uint column = 8 * slice; column < push.columns; column += 8 * SLICES) {
    Octet block[4] = block_at(form, matrix, work.row + 4 * quad, column);
    [[unroll]] for (uint t = 0; t < TOKENS; t++) {
      Octet x = input_octet(lines[t], column);
      [[unroll]] for (uint i = 0; i < 4; i++)
        sums[t][i] = add_dot(add_dot(sums[t][i], block[i].low, x.low), block[i].high, x.high);
    }
  }
  [[unroll]] for (uint t = 0; t < TOKENS; t++) {
    [[unroll]] for (uint i = 0; i < 4; i++)
      partial[(first_sum + t * COLI_NARROW_OUTPUTS + 4 * quad + i) * (SLICES + 1) + slice] = sums[t][i];
  }
}

float total(uint sum) {
  precise float added = 0;
  for (uint slice = 0; slice < SLICES; slice++) added += partial[sum * (SLICES + 1) + slice];
  return added;
}

void main() {
  Work work = find_work(COLI_NARROW_OUTPUTS);
  if (work.count == 0) return;
  uint sum = gl_LocalInvocationIndex, token = sum / COLI_NARROW_OUTPUTS;
  multiply(LAYOUT, work.matrix, work, 0);
  if (GATED) multiply(UP_LAYOUT, work.up, work, SUMS);
  barrier();
  if (token >= work.count) return;
  write_output(work, outputs_of(work, token), work.row + sum % COLI_NARROW_OUTPUTS, total(sum),
               GATED ? total(SUMS + sum) : 0);
}
