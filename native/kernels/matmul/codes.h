// Decodes the scaled formats in registers, 16 columns at a step. A weight is code x scale rounded once to float32, on
// every instruction set. runtime/storage/matrix.h draws the rows.
#pragma once

#include "kernels/simd.h"

enum { STEP_VECTORS = COLI_CODE_STEP / LANES };

#define COLI_4_FROM(F, n) F(n), F(n + 1), F(n + 2), F(n + 3)
#define COLI_16_FROM(F, n) COLI_4_FROM(F, n), COLI_4_FROM(F, n + 4), COLI_4_FROM(F, n + 8), COLI_4_FROM(F, n + 12)
#define COLI_64_FROM(F, n) COLI_16_FROM(F, n), COLI_16_FROM(F, n + 16), COLI_16_FROM(F, n + 32), COLI_16_FROM(F, n + 48)
#define COLI_EACH_BYTE(F) COLI_64_FROM(F, 0), COLI_64_FROM(F, 64), COLI_64_FROM(F, 128), COLI_64_FROM(F, 192)

#define COLI_E8M0_BITS(n) ((n) == 0 ? 0x00400000u : (n) == 255 ? 0x7fc00000u : (uint32_t)(n) << 23)
// Hexadecimal digit n of the constant is twice the size of code n.
#define COLI_FP4_VALUE(n) ((float)(0xc8643210u >> 4 * ((n)&7) & 15) * ((n)&8 ? -0.5f : 0.5f))
#define COLI_INT4_VALUE(n) ((float)((n)&15) - 8)

// `scales` are those of one row.
COLI_INLINE float coli_group_scale(ColiFormat format, int scale_bytes, const uint8_t *scales, int64_t group) {
  static const uint32_t powers[256] = {COLI_EACH_BYTE(COLI_E8M0_BITS)};
  bool is_power = format == COLI_SCALED_FP4 || (format == COLI_SCALED_FP8 && scale_bytes == 1);
  float scale;
  memcpy(&scale, is_power ? (const void *)&powers[scales[group]] : scales + 4 * group, sizeof scale);
  return scale;
}

#if COLI_ISA_avx512 || COLI_ISA_avx2
// An e4m3 code moved under a float16's sign is 1/256 of its value. The sum carries into the exponent's top bit only
// for the NaN code, and otherwise clears the copy of the sign there.
COLI_INLINE __m256i coli_fp8_as_halves(const uint8_t *codes) {
  __m256i moved = _mm256_slli_epi16(_mm256_cvtepi8_epi16(_mm_loadu_si128((const void *)codes)), 7);
  return moved ^ (_mm256_add_epi16(moved, _mm256_set1_epi16(0x80)) & _mm256_set1_epi16(0x4000));
}
#endif

// coli_decoder makes what coli_decode_step needs of a scale, once for each group.
#if COLI_ISA_avx512

// coli_fp8_as_halves for 32 codes.
COLI_INLINE __m512i coli_fp8_pair_as_halves(const uint8_t *codes) {
  __m512i moved = _mm512_slli_epi16(_mm512_cvtepi8_epi16(_mm256_loadu_si256((const void *)codes)), 7);
  return moved ^ (_mm512_add_epi16(moved, _mm512_set1_epi16(0x80)) & _mm512_set1_epi16(0x4000));
}

COLI_INLINE vf coli_decoder(ColiFormat format, float scale) {
  if (format == COLI_SCALED_FP4) return (vf){COLI_16_FROM(COLI_FP4_VALUE, 0)} * scale;
  if (format == COLI_SCALED_INT4) return (vf){COLI_16_FROM(COLI_INT4_VALUE, 0)} * scale;
  return format == COLI_SCALED_FP8 ? vsplat(scale) * 256.0f : vsplat(scale);
}

COLI_INLINE void coli_decode_step(ColiFormat format, vf *out, const uint8_t *codes, vf decoder) {
  if (format == COLI_SCALED_FP8) {
    *out = _mm512_cvtph_ps(coli_fp8_as_halves(codes)) * decoder;
  } else if (format == COLI_SCALED_INT8) {
    *out = vfloat((vi)_mm512_cvtepi8_epi32(_mm_loadu_si128((const void *)codes))) * decoder;
  } else {
    int64_t nibbles;
    memcpy(&nibbles, codes, sizeof nibbles);
    vu shifts = {0, 0, 4, 4, 8, 8, 12, 12, 16, 16, 20, 20, 24, 24, 28, 28};
    *out = _mm512_permutexvar_ps((__m512i)((vu)_mm512_set1_epi64(nibbles) >> shifts), decoder);
  }
}

#elif COLI_ISA_avx2

// The table has the eight sizes. Each is marked with its code, so one xor with the whole nibble leaves only the sign.
COLI_INLINE vf coli_decoder(ColiFormat format, float scale) {
  if (format == COLI_SCALED_FP4)
    return (vf)((vu)((vf){0, 0.5f, 1, 1.5f, 2, 3, 4, 6} * scale) ^ (vu){0, 1, 2, 3, 4, 5, 6, 7} << 28);
  return format == COLI_SCALED_FP8 ? vsplat(scale) * 256.0f : vsplat(scale);
}

COLI_INLINE void coli_decode_step(ColiFormat format, vf *out, const uint8_t *codes, vf decoder) {
  if (format == COLI_SCALED_FP8) {
    __m256i halves = coli_fp8_as_halves(codes);
    out[0] = _mm256_cvtph_ps(_mm256_castsi256_si128(halves)) * decoder;
    out[1] = _mm256_cvtph_ps(_mm256_extracti128_si256(halves, 1)) * decoder;
    return;
  }
  COLI_UNROLL
  for (int i = 0; i < STEP_VECTORS; i++) {
    if (format == COLI_SCALED_INT8) {
      out[i] = vfloat((vi)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const void *)(codes + 8 * i)))) * decoder;
      continue;
    }
    int32_t word;
    memcpy(&word, codes + 4 * i, sizeof word);
    vu nibbles = (vu)_mm256_set1_epi32(word) >> (vu){0, 4, 8, 12, 16, 20, 24, 28};
    out[i] = format == COLI_SCALED_FP4 ? (vf)((vu)_mm256_permutevar8x32_ps(decoder, (__m256i)nibbles) ^ nibbles << 28)
                                       : vfma(vfloat((vi)(nibbles & 15)), decoder, decoder * -8.0f);
  }
}

#else

#define COLI_FP4_PAIR(n)                                                                                               \
  { COLI_FP4_VALUE(n), COLI_FP4_VALUE((n) >> 4) }
#define COLI_INT4_PAIR(n)                                                                                              \
  { COLI_INT4_VALUE(n), COLI_INT4_VALUE((n) >> 4) }

COLI_INLINE vf coli_decoder(ColiFormat format, float scale) {
  (void)format;
  return vsplat(scale);
}

COLI_INLINE vf coli_four_codes(ColiFormat format, const uint8_t *codes) {
  static const float fp4[256][2] = {COLI_EACH_BYTE(COLI_FP4_PAIR)}, int4[256][2] = {COLI_EACH_BYTE(COLI_INT4_PAIR)};
  if (coli_code_bits(format) == 4) {
    typedef uint64_t Pairs __attribute__((vector_size(16)));
    uint64_t low, high;
    memcpy(&low, (format == COLI_SCALED_FP4 ? fp4 : int4)[codes[0]], sizeof low);
    memcpy(&high, (format == COLI_SCALED_FP4 ? fp4 : int4)[codes[1]], sizeof high);
    return (vf)(Pairs){low, high};
  }
  vi bytes = {(int8_t)codes[0], (int8_t)codes[1], (int8_t)codes[2], (int8_t)codes[3]}, size = bytes & 127;
  if (format == COLI_SCALED_INT8) return vfloat(bytes);
  vf value = vselect(size < 8, vfloat(size) * 0x1p-9f, (vf)((size + (120 << 3)) << 20));
  return (vf)((vi)value | (bytes & INT32_MIN) | (size == 127));
}

COLI_INLINE void coli_decode_step(ColiFormat format, vf *out, const uint8_t *codes, vf decoder) {
  COLI_UNROLL
  for (int i = 0; i < STEP_VECTORS; i++)
    out[i] = coli_four_codes(format, codes + i * coli_code_bits(format) / 2) * decoder;
}

#endif

// AVX-512 decodes nibbles with columns 0-7 in the even lanes. These two go to that order and back.
COLI_INLINE vf coli_in_code_order(ColiFormat format, vf values) {
#if COLI_ISA_avx512
  if (coli_code_bits(format) == 4)
    return _mm512_permutexvar_ps((__m512i)(vi){0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15}, values);
#endif
  (void)format;
  return values;
}

COLI_INLINE vf coli_in_column_order(ColiFormat format, vf values) {
#if COLI_ISA_avx512
  if (coli_code_bits(format) == 4)
    return _mm512_permutexvar_ps((__m512i)(vi){0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15}, values);
#endif
  (void)format;
  return values;
}
