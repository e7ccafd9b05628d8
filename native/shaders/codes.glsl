// Words of codes to floats. Decoding costs more instructions than multiplying, so it works on a word's bytes at once.

// Eight consecutive columns of one row.
struct Octet {
  vec4 low, high;
};

const uint EACH_BYTE = 0x01010101u;

Octet interleaved(vec4 even, vec4 odd) { return Octet(vec4(even.xy, odd.xy).xzyw, vec4(even.zw, odd.zw).xzyw); }

// Zero in place of the columns past the first `count`.
Octet first_of(Octet values, int count) {
  return Octet(mix(vec4(0), values.low, lessThan(ivec4(0, 1, 2, 3), ivec4(count))),
               mix(vec4(0), values.high, lessThan(ivec4(4, 5, 6, 7), ivec4(count))));
}

vec4 byte_values(uint word, float zero) { return vec4(uvec4(word) >> uvec4(0, 8, 16, 24) & 255) - zero; }
// Of the bytes' low nibbles.
vec4 nibble_values(uint word, float zero) { return byte_values(word & 15 * EACH_BYTE, zero); }

vec4 bf16_values(uvec2 words) { return uintBitsToFloat(words.xxyy << uvec4(16, 0, 16, 0) & 0xffff0000u); }
vec4 f16_values(uvec2 words) { return vec4(unpackHalf2x16(words.x), unpackHalf2x16(words.y)); }

// An e4m3 code moved under a float16's sign is 1/256 of its value. Only a NaN carries into the exponent's top bit.
// Vulkan lets a driver flush float16 subnormals, which would lose the codes under 1/28672 of the largest.
const float FP8_UNIT = 256;
vec4 fp8_values(uint word) {
  uvec2 codes = uvec2(word << 8, word), sizes = codes >> 1 & 0x3f803f80u;
  return f16_values((codes & 0x80008000u) | sizes | ((sizes + 0x00800080u) & 0x40004000u)).xzyw;
}

// Of the bytes' low nibbles. In halves, the sizes 0 to 7 are 0, 1, 2, 3, 4, 6, 8 and 12.
const float FP4_UNIT = 0.5;
vec4 fp4_values(uint word) {
  uint large = word >> 2 & EACH_BYTE, negative = word >> 3 & EACH_BYTE;
  uint past_4 = word & (large << 1 | large), sizes = (word & 7 * EACH_BYTE) + past_4 + (past_4 & (past_4 << 1));
  // 16 + size, or its complement in five bits and one more, which is 16 - size.
  return byte_values(((sizes | 16 * EACH_BYTE) ^ ((negative << 5) - negative)) + negative, 16);
}

// 2^(code - 127), or NaN.
float e8m0_value(uint code) { return uintBitsToFloat(code << 23 | (code == 0 || code == 255 ? 0x00400000u : 0)); }
