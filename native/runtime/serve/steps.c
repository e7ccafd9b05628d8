#include "runtime/serve/steps.h"

// How many ids a step has, or -1.
static int64_t step_ids(const ColiSteps *steps, const ColiFrame *frame) {
  int64_t count = coli_parse_ids(frame->payload, frame->payload_bytes, steps->generator->engine->sizes.logits,
                                 steps->ids, steps->capacity);
  return count > steps->capacity ? -1 : count;
}

// These two fill the turn's mask, and answer whether the payload was good.
static bool mask_from_ids(const ColiSteps *steps, const ColiFrame *frame, uint8_t *allowed) {
  int64_t count = step_ids(steps, frame);
  memset(allowed, count ? 0 : 255, (size_t)coli_mask_bytes(steps->generator->engine));
  for (int64_t i = 0; i < count; i++) allowed[steps->ids[i] / 8] |= (uint8_t)(1 << steps->ids[i] % 8);
  return count >= 0;
}

static bool mask_from_bits(const ColiSteps *steps, const ColiFrame *frame, uint8_t *allowed) {
  int64_t bytes = coli_mask_bytes(steps->generator->engine), given = coli_min(frame->payload_bytes, bytes), first = 0;
  memcpy(allowed, frame->payload, (size_t)given);
  memset(allowed + given, 0, (size_t)(bytes - given));
  allowed[bytes - 1] &= (uint8_t)(255 >> (8 * bytes - steps->generator->engine->sizes.logits));
  while (first < bytes && !allowed[first]) first++;
  return first < bytes;
}

static void allow(const ColiSteps *steps, const ColiFrame *frame, ColiTurn *turn) {
  bool masked = frame->payload_bytes > 0, bits = strcmp(frame->fields[0], "MASK") == 0;
  if (!turn->request.stepped || turn->step != COLI_STEP_UNKNOWN) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST The turn has no step to take.");
  } else if (masked && bits && !mask_from_bits(steps, frame, turn->allowed)) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST The mask allows no token.");
  } else if (masked && !bits && !mask_from_ids(steps, frame, turn->allowed)) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST The step has bad token ids.");
  } else {
    coli_turn_allow(steps->generator, turn, masked);
  }
  coli_meter_lap(&steps->generator->engine->meter, COLI_PHASE_SAMPLING);
}

static void force(const ColiSteps *steps, const ColiFrame *frame, ColiTurn *turn) {
  int64_t count = step_ids(steps, frame);
  if (turn->phase != COLI_TURN_WAITING) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST The turn is not waiting for a step.");
  } else if (count < 1) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST The step has bad token ids.");
  } else if (count > 1 && turn->request.wants_logprobs) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST With logprobs, force one token at a time.");
  } else {
    coli_turn_force(steps->generator, turn, steps->ids, count);
  }
  coli_meter_lap(&steps->generator->engine->meter, COLI_PHASE_SAMPLING);
}

static void offer(const ColiSteps *steps, const ColiFrame *frame, ColiTurn *turn) {
  int64_t count = step_ids(steps, frame);
  if (!turn->request.stepped || turn->step != COLI_STEP_UNKNOWN) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST An offer comes ahead of a step.");
  } else if (count < 0) {
    coli_turn_fail(steps->generator, turn, "BAD_REQUEST The offer has bad token ids.");
  } else {
    coli_turn_offer(steps->generator, turn, steps->ids, count);
  }
}

void coli_steer(const ColiSteps *steps, const ColiFrame *frame, ColiTurn *turn) {
  if (strcmp(frame->fields[0], "FORCE") == 0) {
    force(steps, frame, turn);
  } else if (strcmp(frame->fields[0], "OFFER") == 0) {
    offer(steps, frame, turn);
  } else {
    allow(steps, frame, turn);
  }
}
