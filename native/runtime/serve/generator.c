#include "runtime/serve/generator.h"

#include <math.h>
#include <stdlib.h>

bool coli_generator_open(ColiGenerator *generator, ColiEngine *engine, int64_t slots, ColiListener listener,
                         ColiError *error) {
  *generator = (ColiGenerator){.engine = engine, .listener = listener, .slots = slots};
  generator->logits = coli_allocate(coli_max(slots, COLI_LOGIT_ROWS) * engine->sizes.logits, sizeof(float), error);
  generator->candidates = coli_allocate(engine->sizes.logits, sizeof(ColiCandidate), error);
  for (ColiTurn *turn = generator->turns; coli_ok(error) && turn < generator->turns + slots; turn++) {
    turn->session = coli_session_open(engine, error);
    turn->tokens = coli_allocate(engine->context, sizeof(int32_t), error);
    turn->logits = coli_allocate(engine->sizes.logits, sizeof(float), error);
  }
  return coli_ok(error);
}

void coli_generator_close(ColiGenerator *generator) {
  for (ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    coli_session_close(turn->session);
    free(turn->tokens);
    free(turn->logits);
  }
  free(generator->logits);
  free(generator->candidates);
}

static bool watches_prompt(const ColiRequest *request) { return request->wants_trace || request->wants_all_logits; }

void coli_turn_start(ColiTurn *turn, const ColiRequest *request, const int32_t *prompt, int64_t count) {
  ColiSession *session = turn->session;
  coli_meter_lap(&session->engine->meter, COLI_PHASE_OTHER);
  int64_t shared = 0; // the last token is always read again, for its logits
  while (shared < coli_min(count - 1, session->length) && session->tokens[shared] == prompt[shared]) shared++;
  coli_session_truncate(session, watches_prompt(request) ? 0 : coli_session_reachable(session, shared));
  memcpy(turn->tokens, prompt, (size_t)count * sizeof *prompt);
  *turn = (ColiTurn){.request = *request,
                     .phase = COLI_TURN_READING,
                     .session = session,
                     .tokens = turn->tokens,
                     .length = count,
                     .logits = turn->logits,
                     .prompt_tokens = count,
                     .reused_tokens = session->length,
                     .started = coli_os_seconds(),
                     .at_start = coli_reading(session->engine)};
  turn->request.max_tokens = coli_min(request->max_tokens, session->engine->context - count);
}

void coli_turn_finish(ColiGenerator *generator, ColiTurn *turn) {
  turn->phase = COLI_TURN_IDLE;
  coli_meter_lap(&generator->engine->meter, COLI_PHASE_SAMPLING);
  turn->at_end = coli_reading(generator->engine);
  if (!turn->prefilled) turn->at_prefilled = turn->at_end;
  generator->listener.done(generator->listener.context, turn);
}

void coli_turn_fail(ColiGenerator *generator, ColiTurn *turn, const char *reason) {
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

void coli_turn_force(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count) {
  bool first = turn->emitted == 0;
  turn->phase = COLI_TURN_READING;
  for (int64_t i = 0; i < count; i++) {
    if (is_stop(&turn->request, tokens[i])) {
      coli_turn_finish(generator, turn);
      return;
    }
    turn->tokens[turn->length++] = tokens[i];
    turn->emitted++;
    turn->first_emitted += first;
    turn->last_emitted = coli_os_seconds();
    generator->listener.token(generator->listener.context, turn, tokens[i]);
    if (finish_at_limit(generator, turn)) return;
  }
}

static void sample(ColiGenerator *generator, ColiTurn *turn, const float *logits, const int32_t *allowed,
                   int64_t count) {
  int64_t candidates = count ? count : generator->engine->sizes.logits;
  for (int64_t i = 0; i < candidates; i++) {
    int32_t token = count ? allowed[i] : (int32_t)i;
    generator->candidates[i] = (ColiCandidate){logits[token], token};
  }
  int32_t token = coli_sample(&turn->request.sampler, generator->candidates, candidates);
  coli_turn_force(generator, turn, &token, 1);
}

void coli_turn_allow(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count) {
  sample(generator, turn, turn->logits, tokens, count);
}

static bool all_finite(const float *values, int64_t count) {
  bool finite = true;
  for (int64_t i = 0; i < count; i++) finite &= fabsf(values[i]) < INFINITY;
  return finite;
}

static int64_t unread(const ColiTurn *turn) { return turn->length - turn->session->length; }

// `logits` has a row for each of the last `rows` tokens that the turn has read.
static void continue_from(ColiGenerator *generator, ColiTurn *turn, const float *logits, int64_t rows) {
  const ColiListener *listener = &generator->listener;
  int64_t vocabulary = generator->engine->sizes.logits;
  if (!all_finite(logits, rows * vocabulary)) {
    coli_session_reset(turn->session);
    coli_turn_fail(generator, turn,
                   "The model's logits are not finite, so its weights are probably damaged. Download them again.");
    return;
  }
  for (int64_t early = rows - (unread(turn) == 0); early > 0; early--, logits += vocabulary)
    listener->logits(listener->context, turn, logits);
  if (unread(turn) > 0) return;
  if (turn->emitted == 0) {
    turn->prefilled = turn->last_emitted = coli_os_seconds();
    turn->at_prefilled = coli_reading(generator->engine);
    if (turn->request.wants_logits) listener->logits(listener->context, turn, logits);
    if (finish_at_limit(generator, turn)) return;
  }
  if (!turn->request.stepped) {
    sample(generator, turn, logits, NULL, 0);
    return;
  }
  memcpy(turn->logits, logits, (size_t)vocabulary * sizeof *logits);
  turn->phase = COLI_TURN_WAITING;
  listener->waiting(listener->context, turn);
}

// Turns with the least to read go first, so that a long prompt doesn't stall those that are decoding.
static int64_t reading_turns(ColiGenerator *generator, ColiTurn **turns) {
  int64_t count = 0;
  for (ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    if (turn->phase != COLI_TURN_READING) continue;
    int64_t at = count++;
    for (; at > 0 && unread(turns[at - 1]) > unread(turn); at--) turns[at] = turns[at - 1];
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

bool coli_generator_step(ColiGenerator *generator) {
  ColiTurn *turns[COLI_MAX_SLOTS];
  ColiAppend appends[COLI_MAX_SLOTS] = {0};
  int64_t reading = reading_turns(generator, turns), count = 0;
  if (reading == 0) return false;
  bool wants_routes = false;
  for (int64_t room = generator->engine->chunk; count < reading && room > 0; count++) {
    ColiTurn *turn = turns[count];
    if (count > 0 && (reads_alone(turn) || reads_alone(turns[0]))) break;
    bool all_logits = turn->request.wants_all_logits && turn->emitted == 0;
    int64_t rows = coli_min(unread(turn), all_logits ? coli_min(room, COLI_LOGIT_ROWS) : room);
    int64_t outputs = all_logits ? rows : rows == unread(turn);
    appends[count] = (ColiAppend){turn->session, turn->tokens + turn->session->length, rows, outputs};
    room -= rows;
    wants_routes |= turn->request.wants_routes && turn->emitted > 0;
  }
  ColiError error = {0};
  ColiTracer tracer = {&(TracedTurn){&generator->listener, turns[0]}, pass_trace_on};
  bool ok = is_traced(turns[0]) ? coli_append_traced(appends, tracer, generator->logits, &error)
                                : coli_append(generator->engine, appends, count, generator->logits, &error);
  generator->listener.passed(generator->listener.context, ok && wants_routes);
  const float *logits = generator->logits;
  for (int64_t i = 0; i < count; i++) {
    if (!ok) {
      coli_turn_fail(generator, turns[i], error.message);
    } else if (appends[i].outputs) {
      continue_from(generator, turns[i], logits, appends[i].outputs);
      logits += appends[i].outputs * generator->engine->sizes.logits;
    }
  }
  coli_meter_lap(&generator->engine->meter, COLI_PHASE_SAMPLING);
  return true;
}
