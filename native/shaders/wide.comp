#version 450
// A product for many tokens, which arithmetic bounds. A workgroup has 32 tokens and two sides of 64 rows: the gate's
// and the up's, or 128 rows of one matrix. At each step half of its threads decode 16 columns of weights into shared
// memory while the others fetch the inputs. Then each adds to its sums: four rows of each side, for four tokens.
#include "shaders/product.glsl"

const uint DEPTH = COLI_LAYOUT_STEP, SIDE_ROWS = COLI_WIDE_OUTPUTS / 2, SIDE_QUADS = SIDE_ROWS / 4;
const uint SIDE_DECODERS = SIDE_QUADS * DEPTH / 8;
// Columns that are summed apart: one running sum over a very long row rounds worse than the CPU's kernels do.
const uint STRETCH = 64 * DEPTH;

shared vec4 weights[2][DEPTH][SIDE_QUADS];        // [side][column], four rows in each
shared vec4 inputs[COLI_WIDE_TOKENS][DEPTH / 4]; // [token], four columns in each

void stage_weights(uint form, Band band, uint column, uint side) {
  uint quad = gl_LocalInvocationIndex % SIDE_QUADS, depth = gl_LocalInvocationIndex % SIDE_DECODERS / SIDE_QUADS * 8;
  vec4 scales = scales_at(form, band, column);
  Octet rows[4] = codes_at(form, band, column + depth);
  [[unroll]] for (uint i = 0; i < 4; i++) {
    weights[side][depth + i][quad] = scales * vec4(rows[0].low[i], rows[1].low[i], rows[2].low[i], rows[3].low[i]);
    weights[side][depth + 4 + i][quad] =
        scales * vec4(rows[0].high[i], rows[1].high[i], rows[2].high[i], rows[3].high[i]);
  }
}

void stage_inputs(ColiAddress line, uint token, uint column) {
  uint depth = gl_LocalInvocationIndex % 2 * 8;
  Octet x = input_octet(line, column + depth);
  inputs[token][depth / 4] = x.low;
  inputs[token][depth / 4 + 1] = x.high;
}

void main() {
  Work work = find_work(GATED ? SIDE_ROWS : 2 * SIDE_ROWS);
  if (work.count == 0) return;
  uint thread = gl_LocalInvocationIndex, quad = thread % SIDE_QUADS, first_token = thread / SIDE_QUADS * 4;
  // What this thread stages: a band of side 0 or 1, or else a token's inputs.
  uint side = thread / SIDE_DECODERS, staged_token = thread / 2 % COLI_WIDE_TOKENS;
  Band band = GATED && side == 1 ? band_at(UP_LAYOUT, work.up, work.row + 4 * quad)
                                 : band_at(LAYOUT, work.matrix, work.row + side * SIDE_ROWS + 4 * quad);
  ColiAddress staged_line = inputs_of(work, staged_token);

  mat4 first_sums = mat4(0), second_sums = mat4(0); // [token][row], of this stretch
  mat4 first_totals = mat4(0), second_totals = mat4(0);
  for (uint column = 0; column < push.columns; column += DEPTH) {
    if (side >= 2) {
      stage_inputs(staged_line, staged_token, column);
    } else if (UP_LAYOUT != LAYOUT && side == 1) {
      stage_weights(UP_LAYOUT, band, column, side);
    } else {
      stage_weights(LAYOUT, band, column, side);
    }
    barrier();
    // An expert's last job is seldom full, and its idle threads are neighbours.
    for (uint depth = 0; depth < DEPTH && first_token < work.count; depth += 4) {
      mat4 x;
      [[unroll]] for (uint t = 0; t < 4; t++) x[t] = inputs[first_token + t][depth / 4];
      [[unroll]] for (uint i = 0; i < 4; i++) {
        vec4 first = weights[0][depth + i][quad], second = weights[1][depth + i][quad];
        [[unroll]] for (uint t = 0; t < 4; t++) {
          first_sums[t] = fma(first, vec4(x[t][i]), first_sums[t]);
          second_sums[t] = fma(second, vec4(x[t][i]), second_sums[t]);
        }
      }
    }
    barrier();
    if ((column + DEPTH) % STRETCH == 0) {
      first_totals += first_sums;
      second_totals += second_sums;
      first_sums = second_sums = mat4(0);
    }
  }
  first_sums += first_totals;
  second_sums += second_totals;

  [[unroll]] for (uint t = 0; t < 4; t++) {
    if (first_token + t >= work.count) return;
    Floats line = outputs_of(work, first_token + t);
    [[unroll]] for (uint i = 0; i < 4; i++) {
      uint row = work.row + 4 * quad + i;
      write_output(work, line, row, first_sums[t][i], second_sums[t][i]);
      if (!GATED) write_output(work, line, row + SIDE_ROWS, second_sums[t][i], 0);
    }
  }
}
