#include "kernels/matmul/peak.h"

#include "kernels/matmul/bytes.h"

// Enough independent sums to fill every port.
enum { CHAINS = 12 };

// The compiler may neither look into the value nor drop it.
#if defined(__x86_64__)
#define OPAQUE(value) __asm__ volatile("" : "+x"(value))
#elif defined(__aarch64__)
#define OPAQUE(value) __asm__ volatile("" : "+w"(value))
#else
#define OPAQUE(value) __asm__ volatile("" : "+m"(value))
#endif

int64_t coli_peak_macs(int64_t rounds) {
  vi sums[CHAINS] = {0}, weights = vlane_numbers(), inputs = ~weights;
  for (int64_t round = 0; round < rounds; round++) {
    COLI_UNROLL
    for (int i = 0; i < CHAINS; i++) {
      OPAQUE(inputs);
#if COLI_ISA_avx2
      // Products of nibbles can stay in 16 bits for a while.
      sums[i] = (vi)_mm256_add_epi16((__m256i)sums[i], _mm256_maddubs_epi16((__m256i)weights, (__m256i)inputs));
#else
      sums[i] = vdot(sums[i], weights, inputs);
#endif
      OPAQUE(sums[i]);
    }
  }
  return rounds * CHAINS * 4 * LANES;
}
