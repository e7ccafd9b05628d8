#version 450
// Adds a row's experts' results by their weights, in route order. A thread for each value.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiCombinePush p; };

void main() {
  uint row = item_number() / p.width, column = item_number() % p.width;
  if (row >= p.rows) return;
  float sum = 0;
  for (uint pick = row * p.top_k; pick < (row + 1) * p.top_k; pick++)
    sum = fma(row_of(p.results, pick, p.width).at[column], Floats(p.routes).at[2 * pick + 1], sum);
  Floats to = row_of(p.outputs, row, p.width);
  to.at[column] = sum;
  Words chosen = Words(p.chosen);
  for (uint route = column; route < p.top_k; route += p.width)
    chosen.at[row * p.top_k + route] = Words(p.routes).at[2 * (row * p.top_k + route)];
}
