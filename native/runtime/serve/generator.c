#include "runtime/serve/generator.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/model/head.h"
#include "runtime/serve/head_draft.h"

bool coli_generator_open(ColiGenerator *generator, ColiEngine *engine, int64_t slots, ColiListener listener,
                         ColiError *error) {
  *generator = (ColiGenerator){.engine = engine, .listener = listener, .slots = slots};
  generator->logits = coli_allocate((slots + COLI_LOGIT_ROWS) * engine->sizes.logits, sizeof(float), error);
  coli_sampler_room_open(&generator->room, engine->sizes.logits, error);
  for (ColiTurn *turn = generator->turns; coli_ok(error) && turn < generator->turns + slots; turn++) {
    turn->session = coli_session_open(engine, error);
    turn->tokens = coli_allocate(engine->context, sizeof(int32_t), error);
    turn->logits = coli_allocate((1 + engine->draft) * engine->sizes.logits, sizeof(float), error);
    turn->allowed = coli_allocate(coli_ceil_div(engine->sizes.logits, 8), 1, error);
  }
  return coli_ok(error) && coli_drafter_open(&generator->drafter, engine->draft, generator->turns->session->marked,
                                             engine->corpus, engine->sizes.vocabulary, error);
}

void coli_generator_close(ColiGenerator *generator) {
  coli_drafter_close(&generator->drafter);
  for (ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    coli_session_close(turn->session);
    free(turn->tokens);
    free(turn->logits);
    free(turn->allowed);
  }
  free(generator->logits);
  coli_sampler_room_close(&generator->room);
}

static bool watches_prompt(const ColiRequest *request) { return request->wants_trace || request->wants_all_logits; }

// The first position of a prompt whose logits are wanted. It is read again even if the session has it.
static int64_t first_output(const ColiRequest *request, int64_t count) {
  if (request->wants_all_logits) return 0;
  return (request->echo_from ? coli_min(request->echo_from, count) : count) - 1;
}

void coli_turn_start(ColiTurn *turn, const ColiRequest *request, const int32_t *prompt, int64_t count) {
  ColiSession *session = turn->session;
  coli_meter_lap(&session->engine->meter, COLI_PHASE_OTHER);
  int64_t shared = 0, most = coli_min(first_output(request, count), session->length);
  while (shared < most && session->tokens[shared] == prompt[shared]) shared++;
  shared = coli_head_reusable(session, coli_session_reachable(session, shared));
  coli_session_truncate(session, watches_prompt(request) ? 0 : shared);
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

static bool takes_drafts(const ColiGenerator *generator, const ColiTurn *turn) {
  return generator->drafter.depth && !turn->request.refuses_drafts;
}

void coli_turn_offer(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count) {
  if (!takes_drafts(generator, turn)) return;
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

static int64_t unread(const ColiTurn *turn) { return turn->length - turn->session->length; }

// `logits` has a row for each of the last `rows` tokens that the turn has read.
static void continue_from(ColiGenerator *generator, ColiTurn *turn, const float *logits, int64_t rows) {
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
  if (unread(turn) > 0) return;
  if (turn->emitted == 0) {
    turn->prefilled = turn->last_emitted = coli_os_seconds();
    turn->at_prefilled = coli_reading(generator->engine);
    if (turn->request.wants_logits) listener->logits(listener->context, turn, logits);
    if (finish_at_limit(generator, turn)) return;
  }
  sample_rows(generator, turn, logits);
}

static bool expects_offer(const ColiGenerator *generator, const ColiTurn *turn) {
  return turn->phase == COLI_TURN_READING && turn->emitted && lacks_step(turn) && takes_drafts(generator, turn) &&
         !turn->offer.count && coli_drafter_expects_offer(&generator->drafter, turn->tokens[turn->length - 1]);
}

bool coli_generator_has_straggler(const ColiGenerator *generator) {
  bool waiting = false, reading = false;
  for (const ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    if (expects_offer(generator, turn)) return true;
    waiting |= turn->phase == COLI_TURN_WAITING && turn->last_pass == generator->engine->meter.passes;
    reading |= turn->phase == COLI_TURN_READING;
  }
  return waiting && reading;
}

// Turns with the least to read go first, so that a long prompt doesn't stall those that are decoding. Where a pass has
// no room for all of those, they take turns.
static bool goes_before(const ColiTurn *a, const ColiTurn *b) {
  return unread(a) != unread(b) ? unread(a) < unread(b) : a->last_pass < b->last_pass;
}

static int64_t reading_turns(ColiGenerator *generator, ColiTurn **turns) {
  int64_t count = 0;
  for (ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    if (turn->phase != COLI_TURN_READING) continue;
    int64_t at = count++;
    for (; at > 0 && goes_before(turn, turns[at - 1]); at--) turns[at] = turns[at - 1];
    turns[at] = turn;
  }
  return count;
}

static bool reads_alone(const ColiTurn *turn) { return watches_prompt(&turn->request) && turn->emitted == 0; }
static bool is_traced(const ColiTurn *turn) { return turn->request.wants_trace && turn->emitted == 0; }

typedef struct {
  const ColiListener *listener;
  const ColiTurn *turn;
} TracedTurn;

static void pass_trace_on(void *context, const ColiTrace *trace) {
  const TracedTurn *traced = context;
  traced->listener->trace(traced->listener->context, traced->turn, trace);
}

// As much as the pass has room for. The turn's last token has its own row of logits, and earlier ones share `spare`.
static ColiAppend next_append(const ColiTurn *turn, int64_t room, int64_t *spare) {
  int64_t read = turn->session->length;
  int64_t first = turn->emitted ? turn->length - 1 : first_output(&turn->request, turn->length);
  int64_t silent = coli_max(first - read, 0), rows = coli_min(unread(turn), room);
  if (rows - silent - (rows == unread(turn)) > *spare) rows = silent + *spare;
  int64_t outputs = coli_max(rows - silent, 0);
  *spare -= outputs - (rows == unread(turn));
  return (ColiAppend){turn->session, turn->tokens + read, rows, outputs};
}

// Recurrent state goes back further than a rejection, and reads those tokens again. Past so many, a pass without a
// draft takes them in for good.
enum { MOST_REREAD = 4 };

// Adds a draft to a decode step.
static void add_draft(ColiGenerator *generator, ColiTurn *turn, ColiAppend *append, int64_t room, int64_t *spare,
                      ColiError *error) {
  if (!takes_drafts(generator, turn) || !turn->emitted || !append->outputs) return;
  room = coli_min(coli_min(room, COLI_UNDO_TOKENS) - append->count, *spare);
  room = append->count > MOST_REREAD ? 0 : coli_min(room, turn->request.max_tokens - turn->emitted - 1);
  turn->draft = coli_draft(&generator->drafter, turn->tokens, turn->length, &turn->offer, room);
  if (coli_has_head(generator->engine)) coli_draft_by_head(generator, turn, room, error);
  turn->draft_start = turn->length;
  int64_t drafted = turn->draft.drafted;
  if (drafted == 0) return;
  coli_session_mark(turn->session);
  memcpy(turn->tokens + turn->length, turn->draft.tokens, (size_t)drafted * sizeof *turn->tokens);
  append->count += drafted;
  append->outputs += drafted;
  *spare -= drafted;
}

bool coli_generator_step(ColiGenerator *generator) {
  ColiTurn *turns[COLI_MAX_SLOTS];
  ColiAppend appends[COLI_MAX_SLOTS] = {0};
  int64_t reading = reading_turns(generator, turns), count = 0;
  if (reading == 0) return false;
  ColiError own = {0}, *error = generator->pass_error ? generator->pass_error : &own;
  bool wants_routes = false;
  for (int64_t room = generator->engine->chunk, spare = COLI_LOGIT_ROWS; count < reading && room > 0; count++) {
    ColiTurn *turn = turns[count];
    if (count > 0 && (reads_alone(turn) || reads_alone(turns[0]))) break;
    appends[count] = next_append(turn, room, &spare);
    if (appends[count].count == 0) break;
    // Every other turn keeps a row.
    add_draft(generator, turn, &appends[count], room - (reading - count - 1), &spare, error);
    room -= appends[count].count;
    turn->last_pass = generator->engine->meter.passes + 1;
    wants_routes |= turn->request.wants_routes && turn->emitted > 0;
  }
  double started = coli_os_seconds();
  ColiTracer tracer = {&(TracedTurn){&generator->listener, turns[0]}, pass_trace_on};
  bool ok = is_traced(turns[0]) ? coli_append_traced(appends, tracer, generator->logits, error)
                                : coli_append(generator->engine, appends, count, generator->logits, error);
  if (ok && count == 1 && turns[0]->emitted)
    coli_drafter_time(&generator->drafter, appends->count, coli_os_seconds() - started);
  generator->listener.passed(generator->listener.context, ok && wants_routes);
  const float *logits = generator->logits;
  for (int64_t i = 0; i < count; i++) {
    if (!ok) {
      coli_turn_fail(generator, turns[i], error->message);
    } else if (appends[i].outputs) {
      continue_from(generator, turns[i], logits, appends[i].outputs);
      logits += appends[i].outputs * generator->engine->sizes.logits;
    }
  }
  if (!ok) error->kind = COLI_OK;
  coli_meter_lap(&generator->engine->meter, COLI_PHASE_SAMPLING);
  return true;
}
