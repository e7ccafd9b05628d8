// The instruction sets that this platform's engines carry, best first. native/CMakeLists.txt has their flags.
#pragma once

#include "runtime/storage/source.h"

// Each has a name, and the compiled kernels that it runs. i8mm runs NEON's, which then multiply several tokens by
// smmla.
#if defined(__x86_64__)
#define COLI_EACH_ISA(X, name) X(name, avx512, avx512) X(name, avx2, avx2) X(name, portable, portable)
#elif defined(__aarch64__)
#define COLI_EACH_ISA(X, name) X(name, i8mm, neon) X(name, neon, neon) X(name, portable, portable)
#else
#define COLI_EACH_ISA(X, name) X(name, portable, portable)
#endif

// Declares every instruction set's copy of a function of type `Type`, and an array of them in that order.
#define COLI_PER_ISA(Type, name)                                                                                       \
  typedef Type name##_type;                                                                                            \
  COLI_EACH_ISA(COLI_ISA_DECLARATION, name)                                                                            \
  static Type *const name##_by_isa[] = {COLI_EACH_ISA(COLI_ISA_ENTRY, name)}
#define COLI_ISA_DECLARATION(name, isa, kernels) name##_type name##_##kernels;
#define COLI_ISA_ENTRY(name, isa, kernels) name##_##kernels,

int coli_isa_count(void);
const char *coli_isa_name(int isa);
bool coli_isa_supported(int isa);
// Sets coli_uses_i8mm, for the whole process. No kernel may be running.
void coli_isa_use(int isa);
extern bool coli_uses_i8mm;
// Uses the best one that this processor has, or the one `forced` by name. -1 on failure.
int coli_isa_choose(const char *forced, ColiError *error);
ColiRecode *coli_isa_recode(int isa);
