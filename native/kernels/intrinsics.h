// The instruction set's intrinsics.
#pragma once

#if COLI_ISA_neon
#include <arm_neon.h>
#elif (COLI_ISA_avx512 || COLI_ISA_avx2) && !defined(COLI_ZIG)
#include <immintrin.h>
#elif COLI_ISA_avx512 || COLI_ISA_avx2
// Parsing all of immintrin.h takes longer than compiling most kernels, and a release does both for three x86 targets.
// These are the parts that we use, in the order that they need. They refuse to be included without its guard.
// clang-format off
#include <smmintrin.h>
#define __IMMINTRIN_H
#include <avxintrin.h>
#include <avx2intrin.h>
#include <f16cintrin.h>
#include <fmaintrin.h>
#if COLI_ISA_avx512
#include <avx512fintrin.h>
#include <avx512bwintrin.h>
#include <avx512dqintrin.h>
#endif
// clang-format on
#endif
