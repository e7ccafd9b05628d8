#version 450
// Moves the kept rows to the front, in place. They ascend, so a thread takes a column through all of them in turn.
#include "shaders/whole/common.glsl"

layout(push_constant) uniform Push { ColiKeepPush p; };

void main() {
  uint column = item_number();
  if (column >= p.width) return;
  for (uint row = 0; row < p.count; row++) {
    Floats to = row_of(p.x, row, p.width);
    to.at[column] = row_of(p.x, Words(p.kept).at[row], p.width).at[column];
  }
}
