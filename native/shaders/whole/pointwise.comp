#version 450
// Changes each value of a batch by itself. A thread for each.
#include "shaders/whole/common.glsl"

layout(constant_id = 0) const uint OPERATION = 0;
layout(push_constant) uniform Push { ColiPointwisePush p; };

float factor(uint row, uint column) { return row_of(p.factors, row, p.row_step).at[column * p.column_step]; }

float changed(float x, uint row, uint column) {
  switch (OPERATION) {
  case COLI_POINTWISE_ADD: return fma(row_of(p.other, row, p.width).at[column], p.number, x);
  case COLI_POINTWISE_ADD_WEIGHTED: return fma(row_of(p.other, row, p.width).at[column], factor(row, column), x);
  case COLI_POINTWISE_SCALE: return x * p.number;
  case COLI_POINTWISE_MULTIPLY: return x * factor(row, column);
  case COLI_POINTWISE_SIGMOID: return x * logistic(factor(row, column));
  case COLI_POINTWISE_SILU: return x * (factor(row, column) * logistic(factor(row, column)));
  case COLI_POINTWISE_CLIP: return held_within(x, p.number);
  }
  return bounded_tanh(x / p.number) * p.number;
}

void main() {
  uint row = item_number() / p.width, column = item_number() % p.width;
  if (row >= p.rows) return;
  Floats x = row_of(p.x, row, p.width);
  x.at[column] = changed(x.at[column], row, column);
}
