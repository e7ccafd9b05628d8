#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "coli_limits.h"

#define COLI_INLINE static inline __attribute__((always_inline))
#define COLI_PRINTF(at) __attribute__((format(printf, at, at + 1)))
#define COLI_QUOTE(token) #token
#define COLI_TEXT(macro) COLI_QUOTE(macro)
#define COLI_COUNT(array) ((int64_t)(sizeof(array) / sizeof((array)[0])))

static inline int64_t coli_min(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t coli_max(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t coli_ceil_div(int64_t a, int64_t b) { return a / b + (a % b > 0); }
static inline int64_t coli_round_up(int64_t a, int64_t b) { return coli_ceil_div(a, b) * b; }

// Sizes saturate at 2^53: no allocation or file is that large, so an absurd geometry fails there instead of wrapping.
#define COLI_SIZE_MAX ((int64_t)1 << 53)
static inline int64_t coli_size_add(int64_t a, int64_t b) { return coli_min(a + b, COLI_SIZE_MAX); }
static inline int64_t coli_size_mul(int64_t a, int64_t b) {
  return b > 0 && a > COLI_SIZE_MAX / b ? COLI_SIZE_MAX : a * b;
}

// Tells files and states apart and shows damage. It is no defence against forgery.
static inline uint64_t coli_hash(uint64_t hash, const void *data, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += 8) {
    uint64_t word = 0;
    memcpy(&word, (const char *)data + at, (size_t)coli_min(8, bytes - at));
    hash = (hash ^ word) * 0x9e3779b97f4a7c15u + 1;
    hash ^= hash >> 29;
  }
  return hash;
}

static inline int64_t coli_bounded_int(double value, int64_t least, int64_t most) {
  return value >= (double)most ? most : value > (double)least ? (int64_t)value : least;
}

// The first prime that is at least `number`.
static inline int64_t coli_next_prime(int64_t number) {
  for (number = coli_max(number, 2);; number++) {
    int64_t divisor = 2;
    while (divisor * divisor <= number && number % divisor != 0) divisor++;
    if (divisor * divisor > number) return number;
  }
}

// The sum of `count` consecutive primes from `start` up, after the first `skip`.
static inline int64_t coli_prime_sum(int64_t start, int64_t skip, int64_t count) {
  int64_t sum = 0;
  for (int64_t i = 0; i < skip + count; i++, start++) {
    start = coli_next_prime(start);
    sum += i >= skip ? start : 0;
  }
  return sum;
}
