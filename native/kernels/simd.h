// Vectors as wide as the instruction set's, so that float kernels are written once. Operators work lane by lane.
// A partial vector goes through the same instructions as a full one, so a value's place in a row never changes it.
#pragma once

#include "kernels/intrinsics.h"
#include "runtime/base/half.h"
#include "runtime/storage/matrix.h"

#if COLI_ISA_avx512
enum { LANES = 16, REGISTERS = 32 };
#elif COLI_ISA_avx2
enum { LANES = 8, REGISTERS = 16 };
#elif COLI_ISA_neon
enum { LANES = 4, REGISTERS = 32 };
#else
enum { LANES = 4, REGISTERS = 16 };
#endif

// Unrolled and instrumented, the kernels would take minutes to compile.
#if defined(COLI_SANITIZE) || defined(COLI_SANITIZE_THREADS)
#define COLI_UNROLL
#else
#define COLI_UNROLL _Pragma("GCC unroll 32")
#endif

typedef float vf __attribute__((vector_size(4 * LANES)));
typedef int32_t vi __attribute__((vector_size(4 * LANES)));
typedef uint32_t vu __attribute__((vector_size(4 * LANES)));

// Subtracting zero keeps the sign of -0, so the compiler may drop it.
COLI_INLINE vf vsplat(float value) { return value - (vf){0}; }

COLI_INLINE vf vload(const void *from) {
  vf value;
  memcpy(&value, from, sizeof value);
  return value;
}

COLI_INLINE void vstore(void *to, vf value) { memcpy(to, &value, sizeof value); }

// The first `count` lanes, or all; the others read as zero.
COLI_INLINE vf vload_first(const void *from, int64_t count) {
  if (count >= LANES) return vload(from);
#if COLI_ISA_avx512
  return _mm512_maskz_loadu_ps((__mmask16)((1u << count) - 1), from);
#else
  float lanes[LANES] = {0};
  memcpy(lanes, from, (size_t)count * sizeof(float));
  return vload(lanes);
#endif
}

COLI_INLINE void vstore_first(void *to, vf value, int64_t count) {
  if (count >= LANES) {
    vstore(to, value);
    return;
  }
#if COLI_ISA_avx512
  _mm512_mask_storeu_ps(to, (__mmask16)((1u << count) - 1), value);
#else
  float lanes[LANES];
  vstore(lanes, value);
  memcpy(to, lanes, (size_t)count * sizeof(float));
#endif
}

COLI_INLINE vf vload_halves(ColiFormat format, const void *from) {
#if COLI_ISA_avx512
  __m256i halves = _mm256_loadu_si256(from);
  return format == COLI_F16 ? (vf)_mm512_cvtph_ps(halves) : (vf)((vu)_mm512_cvtepu16_epi32(halves) << 16);
#elif COLI_ISA_avx2
  __m128i halves = _mm_loadu_si128(from);
  return format == COLI_F16 ? (vf)_mm256_cvtph_ps(halves) : (vf)((vu)_mm256_cvtepu16_epi32(halves) << 16);
#elif COLI_ISA_neon
  uint16x4_t halves = vld1_u16(from);
  return format == COLI_F16 ? (vf)vcvt_f32_f16(vreinterpret_f16_u16(halves)) : (vf)vshll_n_u16(halves, 16);
#else
  const uint16_t *halves = from;
  vf value = {0};
  for (int i = 0; i < LANES; i++) value[i] = format == COLI_F16 ? coli_from_f16(halves[i]) : coli_from_bf16(halves[i]);
  return value;
#endif
}

// Up to `count` values of a float format, from index `at`.
COLI_INLINE vf vload_as(ColiFormat format, const void *values, int64_t at, int64_t count) {
  if (format == COLI_F32) return vload_first((const float *)values + at, count);
  if (count >= LANES) return vload_halves(format, (const uint16_t *)values + at);
  uint16_t halves[LANES] = {0};
  memcpy(halves, (const uint16_t *)values + at, (size_t)count * sizeof(uint16_t));
  return vload_halves(format, halves);
}

// a * b + c, rounded once where the instruction set can.
COLI_INLINE vf vfma(vf a, vf b, vf c) {
#if COLI_ISA_avx512
  return _mm512_fmadd_ps(a, b, c);
#elif COLI_ISA_avx2
  return _mm256_fmadd_ps(a, b, c);
#elif COLI_ISA_neon
  return vfmaq_f32(c, a, b);
#else
  return a * b + c;
#endif
}

COLI_INLINE vf vselect(vi mask, vf yes, vf no) { return (vf)((mask & (vi)yes) | (~mask & (vi)no)); }

// A NaN in `b` is kept, so that damaged weights reach the check of the logits.
COLI_INLINE vf vmax(vf a, vf b) {
#if COLI_ISA_avx512
  return _mm512_max_ps(a, b);
#elif COLI_ISA_avx2
  return _mm256_max_ps(a, b);
#else
  return vselect(a > b, a, b);
#endif
}

COLI_INLINE vf vmin(vf a, vf b) {
#if COLI_ISA_avx512
  return _mm512_min_ps(a, b);
#elif COLI_ISA_avx2
  return _mm256_min_ps(a, b);
#else
  return vselect(a < b, a, b);
#endif
}

COLI_INLINE vf vclamp(vf value, float low, float high) { return vmin(vsplat(high), vmax(vsplat(low), value)); }
COLI_INLINE vf vabs(vf value) { return (vf)((vi)value & INT32_MAX); }
COLI_INLINE vf vfloat(vi value) { return __builtin_convertvector(value, vf); }

// To the nearest integer, ties to even, for sizes under 2^22: the sum leaves it in the mantissa's low bits.
COLI_INLINE vf vround(vf value) { return (value + 0x1.8p23f) - 0x1.8p23f; }
COLI_INLINE vi vnearest(vf value) { return (vi)((vu)(value + 0x1.8p23f) - (vu)vsplat(0x1.8p23f)); }

COLI_INLINE vi vlane_numbers(void) {
  static const int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return (vi)vload(numbers);
}

// Spelt out, since Clang may add the lanes of _mm512_reduce_add_ps in any order.
COLI_INLINE float vsum(vf value) {
#if COLI_ISA_avx512 || COLI_ISA_avx2
#if COLI_ISA_avx512
  __m256 eight = _mm512_castps512_ps256(value) + _mm512_extractf32x8_ps(value, 1);
#else
  __m256 eight = value;
#endif
  __m128 four = _mm256_castps256_ps128(eight) + _mm256_extractf128_ps(eight, 1);
  four += _mm_movehl_ps(four, four);
  return four[0] + four[1];
#else
  return (value[0] + value[2]) + (value[1] + value[3]);
#endif
}

COLI_INLINE float vlargest(vf value) {
#if COLI_ISA_avx512
  return _mm512_reduce_max_ps(value);
#else
  float largest = value[0];
  for (int i = 1; i < LANES; i++) largest = value[i] > largest ? value[i] : largest;
  return largest;
#endif
}

// 2^n e^r with |r| <= ln(2) / 2, within 2 ulp. Exactly 0 under -87 and exactly 1 at 0.
COLI_INLINE vf vexp(vf x) {
  vf clamped = vclamp(x, -87.0f, 88.0f), n = vround(clamped * 1.44269504f);
  vf r = vfma(n, vsplat(-0x1.7f7d1cp-20f), vfma(n, vsplat(-0x1.62e4p-1f), clamped));
  static const float taylor[] = {1.0f / 720, 1.0f / 120, 1.0f / 24, 1.0f / 6, 0.5f, 1, 1};
  vf series = vsplat(1.0f / 5040);
  COLI_UNROLL
  for (int i = 0; i < 7; i++) series = vfma(series, r, vsplat(taylor[i]));
  return vselect(x < -87.0f, (vf){0}, series * (vf)(((vu)vnearest(n) + 127) << 23));
}

COLI_INLINE vf vsigmoid(vf x) { return 1.0f / (1.0f + vexp(-x)); }

COLI_INLINE vf vtanh(vf x) {
  // Near 0 the exponential form loses the result's leading digits.
  vf square = x * x,
     series = x * vfma(square, vfma(square, vfma(square, vsplat(-17.0f / 315), vsplat(2.0f / 15)), vsplat(-1.0f / 3)),
                       vsplat(1));
  return vselect(vabs(x) < 0.2f, series, 2.0f * vsigmoid(2.0f * x) - 1.0f);
}

// log(1 + e^x) = max(x, 0) + 2 atanh(t / (2 + t)), with t = e^-|x|.
COLI_INLINE vf vsoftplus(vf x) {
  vf t = vexp(-vabs(x)), s = t / (2.0f + t), series = vsplat(1.0f / 15);
  COLI_UNROLL
  for (int n = 13; n > 0; n -= 2) series = vfma(series, s * s, vsplat(1.0f / (float)n));
  return vmax((vf){0}, x) + 2.0f * s * series;
}

// As F32, or as F16 held within its range.
COLI_INLINE void vstore_as(ColiFormat format, void *values, int64_t at, vf value, int64_t count) {
  if (format == COLI_F32) {
    vstore_first((float *)values + at, value, count);
    return;
  }
  uint16_t halves[LANES];
  value = vclamp(value, -65504.0f, 65504.0f);
#if COLI_ISA_avx512
  _mm256_storeu_si256((void *)halves, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif COLI_ISA_avx2
  _mm_storeu_si128((void *)halves, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
#elif COLI_ISA_neon
  vst1_u16(halves, vreinterpret_u16_f16(vcvt_f16_f32(value)));
#else
  for (int i = 0; i < LANES; i++) halves[i] = coli_to_f16(value[i]);
#endif
  if (count >= LANES) {
    memcpy((uint16_t *)values + at, halves, sizeof halves);
  } else {
    memcpy((uint16_t *)values + at, halves, (size_t)count * sizeof *halves);
  }
}
