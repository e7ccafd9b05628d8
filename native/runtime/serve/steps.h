// The frames that steer a stepped turn. A bad one fails that turn.
#pragma once

#include "runtime/serve/codec.h"
#include "runtime/serve/generator.h"

typedef struct {
  ColiGenerator *generator;
  int32_t *ids; // room for a frame's tokens
  int64_t capacity;
} ColiSteps;

static inline int64_t coli_mask_bytes(const ColiEngine *engine) { return coli_ceil_div(engine->sizes.logits, 8); }

// ALLOW, MASK, FORCE or OFFER.
void coli_steer(const ColiSteps *steps, const ColiFrame *frame, ColiTurn *turn);
