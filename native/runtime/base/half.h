// Conversions between float32 and the 16-bit floats, in portable C.
#pragma once

#include "runtime/base/util.h"

static inline float coli_float_from_bits(uint32_t bits) {
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static inline uint32_t coli_float_bits(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

static inline float coli_from_bf16(uint16_t half) { return coli_float_from_bits((uint32_t)half << 16); }

static inline float coli_from_f16(uint16_t half) {
  uint32_t sign = (uint32_t)(half & 0x8000) << 16, rest = (uint32_t)(half & 0x7fff) << 13;
  if (rest >= 0x1fu << 23) return coli_float_from_bits(sign | 0xffu << 23 | rest);
  // The product moves the exponent's bias, and normalises subnormals on the way.
  return coli_float_from_bits(sign | coli_float_bits(coli_float_from_bits(rest) * 0x1p112f));
}

// Rounds to the nearest, ties to even. `value` is NaN or at most 65504 in size.
static inline uint16_t coli_to_f16(float value) {
  uint32_t sign = coli_float_bits(value) >> 16 & 0x8000, size = coli_float_bits(value) & 0x7fffffff;
  if (size > 0xffu << 23) return 0x7e00;
  if (size < 113u << 23) { // subnormal: adding 0.5 leaves the rounded mantissa in the low bits
    return (uint16_t)(sign | (coli_float_bits(coli_float_from_bits(size) + 0.5f) & 0x7ff));
  }
  return (uint16_t)(sign | (size - (112u << 23) + 0xfff + (size >> 13 & 1)) >> 13);
}
