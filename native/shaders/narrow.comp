#version 450
// A product for a few tokens, which memory bounds: each weight goes from memory to a register, once.
// A workgroup has 16 rows. A thread has four of them and every 32nd step of columns; the 32 slices are added last.
// The order of each sum is fixed, so a token's bits depend neither on its batch nor on the size of a subgroup.
#include "shaders/product.glsl"

const uint QUADS = COLI_NARROW_OUTPUTS / 4, SLICES = COLI_PRODUCT_THREADS / QUADS;

// [matrix][token][slice][row]
shared float partial[(1 + uint(GATED)) * TOKENS * SLICES * COLI_NARROW_OUTPUTS];

uint place_of(uint side, uint token, uint slice, uint row) {
  return ((side * TOKENS + token) * SLICES + slice) * COLI_NARROW_OUTPUTS + row;
}

float add_dot(float sum, vec4 a, vec4 b) {
  precise float added = fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
  return added;
}

void multiply(uint form, Matrix matrix, Work work, uint side) {
  // Neighbouring threads read neighbouring words: those of other rows in a tile, and of other columns elsewhere.
  uint thread = gl_LocalInvocationIndex;
  uint quad = is_tiled(form) ? thread % QUADS : thread / SLICES;
  uint slice = is_tiled(form) ? thread / QUADS : thread % SLICES;

  ColiAddress lines[COLI_NARROW_TOKENS];
  precise vec4 sums[COLI_NARROW_TOKENS];
  [[unroll]] for (uint t = 0; t < TOKENS; t++) {
    lines[t] = inputs_of(work, t);
    sums[t] = vec4(0);
  }
  Band band = band_at(form, matrix, work.row + 4 * quad);
  for (uint column = COLI_LAYOUT_STEP * slice; column < push.columns; column += COLI_LAYOUT_STEP * SLICES) {
    vec4 scales = scales_at(form, band, column), dots[COLI_NARROW_TOKENS];
    [[unroll]] for (uint t = 0; t < TOKENS; t++) dots[t] = vec4(0);
    [[unroll]] for (uint depth = 0; depth < COLI_LAYOUT_STEP; depth += 8) {
      Octet codes[4] = codes_at(form, band, column + depth);
      [[unroll]] for (uint t = 0; t < TOKENS; t++) {
        Octet x = input_octet(lines[t], column + depth);
        [[unroll]] for (uint i = 0; i < 4; i++)
          dots[t][i] = add_dot(add_dot(dots[t][i], codes[i].low, x.low), codes[i].high, x.high);
      }
    }
    [[unroll]] for (uint t = 0; t < TOKENS; t++) sums[t] = fma(dots[t], scales, sums[t]);
  }
  [[unroll]] for (uint t = 0; t < TOKENS; t++) {
    [[unroll]] for (uint i = 0; i < 4; i++) partial[place_of(side, t, slice, 4 * quad + i)] = sums[t][i];
  }
}

float total(uint side, uint token, uint row) {
  precise float added = 0;
  for (uint slice = 0; slice < SLICES; slice++) added += partial[place_of(side, token, slice, row)];
  return added;
}

void main() {
  Work work = find_work(COLI_NARROW_OUTPUTS);
  if (work.count == 0) return;
  multiply(LAYOUT, work.matrix, work, 0);
  if (GATED) multiply(UP_LAYOUT, work.up, work, 1);
  barrier();
  uint token = gl_LocalInvocationIndex / COLI_NARROW_OUTPUTS, row = gl_LocalInvocationIndex % COLI_NARROW_OUTPUTS;
  if (token >= work.count) return;
  write_output(work, outputs_of(work, token), work.row + row, total(0, token, row), GATED ? total(1, token, row) : 0);
}
