// Device memory by address. An address is two words, so that no shader needs 64-bit integers.
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_control_flow_attributes : require

#include "shaders/shared.h"

layout(buffer_reference, std430, buffer_reference_align = 4) buffer Floats { float at[]; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 16) buffer Quads { vec4 at[]; };

bool is_set(ColiAddress address) { return (address.x | address.y) != 0; }

ColiAddress after(ColiAddress address, uint bytes) {
  uint carry, low = uaddCarry(address.x, bytes, carry);
  return ColiAddress(low, address.y + carry);
}

// The offset may pass 4 GiB.
ColiAddress at(ColiAddress address, uint index, uint bytes_each) {
  uint high, low;
  umulExtended(index, bytes_each, high, low);
  return after(ColiAddress(address.x, address.y + high), low);
}

uint ceil_div(uint a, uint b) { return (a + b - 1) / b; }

// Of a dispatch by coli_stream_spread.
uint group_number() { return gl_WorkGroupID.y * gl_NumWorkGroups.x + gl_WorkGroupID.x; }
