#version 450
// A product for many tokens, which arithmetic bounds. A workgroup has 32 tokens and two halves of 64 rows: the gate's and
// the up's, or 128 rows of one matrix. At each step half of its threads decode 16 columns of the weights into shared
// memory while the others fetch the inputs. Then each adds to its sums: four rows of each half, for four tokens.
#include "shaders/product.glsl"

const uint DEPTH = 16, HALF_ROWS = COLI_WIDE_OUTPUTS / 2, HALF_QUADS = HALF_ROWS / 4;
const uint HALF_BLOCKS = HALF_QUADS * DEPTH / 8; // and the threads that decode them

shared vec4 weights[2][DEPTH][HALF_QUADS];        // [half][column], four rows in each
shared vec4 inputs[COLI_WIDE_TOKENS][DEPTH / 4]; // [token], four columns in each

void stage_weights(uint form, Matrix matrix, uint row, uint column, uint side) {
  uint quad = gl_LocalInvocationIndex % HALF_QUADS, depth = gl_LocalInvocationIndex % HALF_BLOCKS / HALF_QUADS * 8;
  // Past the edge the inputs are zero, so any of the row's weights will do.
  Octet block[4] = block_at(form, matrix, row + 4 * quad, column + depth < push.columns ? column + depth : column);
  [[unroll]] for (uint i = 0; i < 4; i++) {
    weights[side][depth + i][quad] = vec4(block[0].low[i], block[1].low[i], block[2].low[i], block[3].low[i]);
    weights[side][depth + 4 + i][quad] = vec4(block[0].high[i], block[1].high[i], block[2].high[i], block[3].high[i]);
  }
}

void stage_inputs(ColiAddress line, uint token, uint column) {
  uint depth = gl_LocalInvocationIndex % 2 * 8;
  Octet x = Octet(vec4(0), vec4(0));
  if (column + depth < push.columns) x = input_octet(line, column + depth);
  inputs[token][depth / 4] = x.low;
  inputs[token][depth / 4 + 1] = x.high;
}

void stage(Work work, ColiAddress line, uint token, uint column) {
  uint side = gl_LocalInvocationIndex / HALF_BLOCKS;
  if (side >= 2) {
    stage_inputs(line, token, column);
  } else if (UP_LAYOUT != LAYOUT && side == 1) {
    stage_weights(UP_LAYOUT, work.up, work.row, column, side);
  } else {
    Matrix matrix = GATED && side == 1 ? work.up : work.matrix;
    stage_weights(LAYOUT, matrix, GATED ? work.row : work.row + side * HALF_ROWS, column, side);
  }
}

void main() {
  Work work = find_work(GATED ? HALF_ROWS : 2 * HALF_ROWS);
  if (work.count == 0) return;
  uint thread = gl_LocalInvocationIndex, quad = thread % HALF_QUADS, first_token = thread / HALF_QUADS * 4;
  uint staged_token = thread / 2 % COLI_WIDE_TOKENS;
  ColiAddress staged_line = inputs_of(work, staged_token);

  mat4 first_sums = mat4(0), second_sums = mat4(0); // [token][row]
  for (uint column = 0; column < push.columns; column += DEPTH) {
    stage(work, staged_line, staged_token, column);
    barrier();
    // An expert's last job is seldom full, and its idle threads are whole subgroups.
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
  }

  [[unroll]] for (uint t = 0; t < 4; t++) {
    if (first_token + t >= work.count) return;
    Floats line = outputs_of(work, first_token + t);
    [[unroll]] for (uint i = 0; i < 4; i++) {
      uint row = work.row + 4 * quad + i;
      write_output(work, line, row, first_sums[t][i], second_sums[t][i]);
      if (!GATED) write_output(work, line, row + HALF_ROWS, second_sums[t][i], 0);
    }
  }
}
