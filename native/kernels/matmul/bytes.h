// Vectors of bytes, four to a lane.
#pragma once

#include "kernels/simd.h"

// Each lane gains the sum of its four products. `inputs` holds signed bytes, and `small` unsigned ones: any with
// AVX-512, and under 128 elsewhere.
COLI_INLINE vi vdot(vi sums, vi small, vi inputs) {
#if COLI_ISA_avx512
  // As assembly, because GCC copies the intrinsic's accumulator on every use.
  __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(small), "v"(inputs));
  return sums;
#elif COLI_ISA_avx2
  return sums + (vi)_mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)small, (__m256i)inputs), _mm256_set1_epi16(1));
#elif COLI_ISA_neon
  return (vi)vdotq_s32((int32x4_t)sums, (int8x16_t)small, (int8x16_t)inputs);
#else
  // In 16 bits, which every processor can multiply several at a time.
  typedef int16_t Halves __attribute__((vector_size(sizeof(vi))));
  Halves low = (Halves)((vu)inputs << 8 & 0xff00ff00u) >> 8, high = (Halves)inputs >> 8;
  vi pairs = (vi)(((Halves)small & 127) * low + ((Halves)small >> 8) * high);
  return sums + ((vi)((vu)pairs << 16) >> 16) + (pairs >> 16);
#endif
}

// Replaces each byte, from 0 to 15, with that entry of the table.
COLI_INLINE vi vlook_up(const uint8_t table[16], vi indices) {
#if COLI_ISA_avx512
  return (vi)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(_mm_loadu_si128((const void *)table)), (__m512i)indices);
#elif COLI_ISA_avx2
  return (vi)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)table)), (__m256i)indices);
#elif COLI_ISA_neon
  return (vi)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)indices);
#else
  vu found = {0};
  COLI_UNROLL
  for (int shift = 0; shift < 32; shift += 8) {
    vi at = indices >> shift & 15;
    found |= (vu){table[at[0]], table[at[1]], table[at[2]], table[at[3]]} << shift;
  }
  return (vi)found;
#endif
}
