// NEON's integer kernels for several tokens, on processors with i8mm. They give the bits of the dot-product ones.
#pragma once

#include "kernels/matmul/strip.h"
#include "runtime/model/isa.h"

enum { COLI_I8MM_TOKENS = 4 }; // multiplied at once

static inline bool coli_suits_i8mm(const ColiTokens *tokens) {
  return coli_uses_i8mm && tokens->count >= COLI_I8MM_TOKENS;
}

// Adds to `out`.
void coli_panels_i8mm(ColiStripRow *out, ColiPanels weights, ColiFormat format, const ColiTokens *tokens)
    COLI_KERNEL(coli_panels_i8mm);
