#include "runtime/serve/turn.h"

#include <math.h>

#include "runtime/model/head.h"

bool coli_watches_prompt(const ColiRequest *request) { return request->wants_trace || request->wants_all_logits; }

int64_t coli_first_output(const ColiRequest *request, int64_t count) {
  if (request->wants_all_logits) return 0;
  return (request->echo_from ? coli_min(request->echo_from, count) : count) - 1;
}

void coli_turn_start(ColiTurn *turn, const ColiRequest *request, const int32_t *prompt, int64_t count) {
  ColiSession *session = turn->session;
  coli_meter_lap(&session->engine->meter, COLI_PHASE_OTHER);
  int64_t shared = 0, most = coli_min(coli_first_output(request, count), session->length);
  while (shared < most && session->tokens[shared] == prompt[shared]) shared++;
  shared = coli_head_reusable(session, coli_session_reachable(session, shared));
  coli_session_truncate(session, coli_watches_prompt(request) ? 0 : shared);
  memcpy(turn->tokens, prompt, (size_t)count * sizeof *prompt);
  *turn = (ColiTurn){.request = *request,
                     .phase = COLI_TURN_READING,
                     .session = session,
                     .tokens = turn->tokens,
                     .length = count,
                     .logits = turn->logits,
                     .allowed = turn->allowed,
                     .prompt_tokens = count,
                     .reused_tokens = session->length,
                     .started = coli_os_seconds(),
                     .at_start = coli_reading(session->engine)};
  turn->request.max_tokens = coli_min(request->max_tokens, session->engine->context - count);
}

// The session forgets the drafted tokens that have not been verified.
static void end_draft(ColiTurn *turn) {
  int64_t length = turn->draft_start + turn->verified;
  if (turn->draft.drafted && length < turn->session->length) coli_session_undo(turn->session, length);
  turn->draft = (ColiDraft){0};
  turn->verified = 0;
}

void coli_turn_finish(ColiGenerator *generator, ColiTurn *turn) {
  end_draft(turn);
  turn->phase = COLI_TURN_IDLE;
  coli_meter_lap(&generator->engine->meter, COLI_PHASE_SAMPLING);
  turn->at_end = coli_reading(generator->engine);
  if (!turn->prefilled) turn->at_prefilled = turn->at_end;
  generator->listener.done(generator->listener.context, turn);
}

void coli_turn_fail(ColiGenerator *generator, ColiTurn *turn, const char *reason) {
  end_draft(turn);
  turn->phase = COLI_TURN_IDLE;
  generator->listener.failed(generator->listener.context, turn, reason);
}

static bool finish_at_limit(ColiGenerator *generator, ColiTurn *turn) {
  turn->length_limited = turn->emitted == turn->request.max_tokens;
  if (turn->length_limited) coli_turn_finish(generator, turn);
  return turn->length_limited;
}

static bool is_stop(const ColiRequest *request, int32_t token) {
  for (int64_t i = 0; i < request->stop_count; i++) {
    if (request->stops[i] == token) return true;
  }
  return false;
}

static void advance_offer(ColiOffer *offer, int32_t token) {
  offer->count = offer->count && offer->tokens[0] == token ? offer->count - 1 : 0;
  memmove(offer->tokens, offer->tokens + 1, (size_t)offer->count * sizeof *offer->tokens);
}

// `logits` are those that the first of the tokens follows from.
static void emit(ColiGenerator *generator, ColiTurn *turn, const float *logits, const int32_t *tokens, int64_t count) {
  bool first = turn->emitted == 0;
  turn->phase = COLI_TURN_READING;
  for (int64_t i = 0; i < count; i++) {
    if (is_stop(&turn->request, tokens[i])) {
      coli_turn_finish(generator, turn);
      return;
    }
    if (turn->request.wants_logprobs)
      turn->logprobs = coli_logprobs(&generator->room, logits, tokens[i], turn->request.top_logprobs);
    turn->tokens[turn->length++] = tokens[i];
    advance_offer(&turn->offer, tokens[i]);
    turn->emitted++;
    turn->first_emitted += first;
    turn->last_emitted = coli_os_seconds();
    generator->listener.token(generator->listener.context, turn, tokens[i]);
    if (finish_at_limit(generator, turn)) return;
  }
}

static float *kept_row(const ColiGenerator *generator, const ColiTurn *turn) {
  return turn->logits + turn->verified * generator->engine->sizes.logits;
}

void coli_turn_force(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count) {
  emit(generator, turn, kept_row(generator, turn), tokens, count);
  end_draft(turn);
}

bool coli_takes_drafts(const ColiGenerator *generator, const ColiTurn *turn) {
  return generator->drafter.depth && !turn->request.refuses_drafts;
}

void coli_turn_offer(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count) {
  if (!coli_takes_drafts(generator, turn)) return;
  ColiOffer *offer = &turn->offer;
  if (count && !offer->count && turn->emitted)
    coli_drafter_note_lead(&generator->drafter, turn->tokens[turn->length - 1]);
  offer->count = coli_min(coli_min(count, COLI_COUNT(offer->tokens)), turn->request.max_tokens - turn->emitted);
  memcpy(offer->tokens, tokens, (size_t)offer->count * sizeof *tokens);
}

static int32_t choose(ColiGenerator *generator, ColiTurn *turn, const float *logits) {
  ColiChoice choice = {logits, turn->step == COLI_STEP_MASKED ? turn->allowed : NULL, turn->tokens, turn->prompt_tokens,
                       turn->length};
  turn->step = COLI_STEP_UNKNOWN;
  return coli_sample(&turn->request.sampler, &generator->room, &choice);
}

static bool lacks_step(const ColiTurn *turn) { return turn->request.stepped && turn->step == COLI_STEP_UNKNOWN; }

// Samples a token, and answers whether the draft had it, so that the next row of logits follows from it.
static bool sample(ColiGenerator *generator, ColiTurn *turn, const float *logits) {
  const ColiDraft *draft = &turn->draft;
  int32_t token = choose(generator, turn, logits);
  coli_drafter_judge(&generator->drafter, draft, turn->verified, token);
  bool right = turn->verified < draft->drafted && token == draft->tokens[turn->verified];
  turn->accepted += right;
  emit(generator, turn, logits, &token, 1);
  if (right && turn->phase != COLI_TURN_IDLE) {
    turn->verified++;
    return true;
  }
  end_draft(turn);
  return false;
}

// Each row is sampled as it would be without a draft, under its own mask, for as long as that gives the drafted token.
// So a seed gives the same reply with and without. A turn that lacks its step keeps the rows that are left.
static void sample_rows(ColiGenerator *generator, ColiTurn *turn, const float *logits) {
  int64_t vocabulary = generator->engine->sizes.logits;
  for (; !lacks_step(turn); logits += vocabulary) {
    if (!sample(generator, turn, logits)) return;
  }
  float *kept = kept_row(generator, turn);
  if (kept != logits)
    memcpy(kept, logits, (size_t)((1 + turn->draft.drafted - turn->verified) * vocabulary) * sizeof *logits);
  turn->phase = COLI_TURN_WAITING;
  generator->listener.waiting(generator->listener.context, turn);
}

void coli_turn_allow(ColiGenerator *generator, ColiTurn *turn, bool masked) {
  turn->step = masked ? COLI_STEP_MASKED : COLI_STEP_FREE;
  if (turn->phase == COLI_TURN_WAITING) sample_rows(generator, turn, kept_row(generator, turn));
}

// Reports the logits that the prompt's token at `position` follows from.
static void report_within_prompt(ColiGenerator *generator, ColiTurn *turn, const float *logits, int64_t position) {
  const ColiListener *listener = &generator->listener;
  const ColiRequest *request = &turn->request;
  if (request->wants_all_logits) listener->logits(listener->context, turn, logits);
  if (!request->echo_from || position < request->echo_from) return;
  turn->logprobs = coli_logprobs(&generator->room, logits, turn->tokens[position], request->top_logprobs);
  listener->echo(listener->context, turn, position);
}

void coli_turn_continue(ColiGenerator *generator, ColiTurn *turn, const float *logits, int64_t rows) {
  const ColiListener *listener = &generator->listener;
  int64_t vocabulary = generator->engine->sizes.logits;
  if (!coli_all_finite(logits, rows * vocabulary)) {
    coli_session_reset(turn->session);
    coli_turn_fail(generator, turn,
                   "The model's logits are not finite, so its weights are probably damaged. Download them again.");
    return;
  }
  if (turn->draft.drafted) {
    turn->proposed += turn->draft.drafted;
    sample_rows(generator, turn, logits);
    return;
  }
  int64_t read = turn->session->length;
  for (int64_t next = read - rows + 1; next <= read && next < turn->length; next++, logits += vocabulary)
    report_within_prompt(generator, turn, logits, next);
  if (coli_unread(turn) > 0) return;
  if (turn->emitted == 0) {
    turn->prefilled = turn->last_emitted = coli_os_seconds();
    turn->at_prefilled = coli_reading(generator->engine);
    if (turn->request.wants_logits) listener->logits(listener->context, turn, logits);
    if (finish_at_limit(generator, turn)) return;
  }
  sample_rows(generator, turn, logits);
}

bool coli_expects_offer(const ColiGenerator *generator, const ColiTurn *turn) {
  return turn->phase == COLI_TURN_READING && turn->emitted && lacks_step(turn) && coli_takes_drafts(generator, turn) &&
         !turn->offer.count && coli_drafter_expects_offer(&generator->drafter, turn->tokens[turn->length - 1]);
}
