#version 450
// Decodes each token's row of the table. A thread for each value.
#include "shaders/weights.glsl"
#include "shaders/whole/common.glsl"

layout(constant_id = 0) const uint LAYOUT = 0;
layout(push_constant) uniform Push { ColiEmbedPush p; };

void main() {
  uint row = item_number() / p.columns, column = item_number() % p.columns;
  if (row >= p.count) return;
  Floats to = row_of(p.outputs, row, p.columns);
  to.at[column] = weight_at(LAYOUT, Matrix(p.table, p.rows, p.columns, p.group), Words(p.tokens).at[row], column);
}
