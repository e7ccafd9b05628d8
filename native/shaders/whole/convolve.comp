#version 450
// Convolves each channel over its own past, which is in the batch or in the ring. A thread for each value.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiConvolvePush p; };

void main() {
  uint row = item_number() / p.width, channel = item_number() % p.width;
  if (row >= p.rows) return;
  float sum = 0;
  for (uint tap = 0; tap < p.taps; tap++) {
    uint back = (p.taps - 1 - tap) * p.dilation;
    if (back > p.position + row) continue;
    Floats past = back <= row ? row_of(p.inputs, row - back, p.width)
                              : row_of(p.history, (p.position + row - back) % p.entries, p.width);
    sum = fma(past.at[channel], Floats(p.weights).at[channel * p.taps + tap], sum);
  }
  if (p.silu != 0) sum *= logistic(sum);
  if (p.add_input != 0) sum += row_of(p.inputs, row, p.width).at[channel];
  Floats to = row_of(p.outputs, row, p.width);
  to.at[channel] = sum;
}
