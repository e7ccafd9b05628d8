#include "runtime/serve/generator.h"

#include <stdlib.h>

#include "runtime/model/head.h"
#include "runtime/serve/head_draft.h"
#include "runtime/serve/turn.h"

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

bool coli_generator_has_straggler(const ColiGenerator *generator) {
  bool waiting = false, reading = false;
  for (const ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    if (coli_expects_offer(generator, turn)) return true;
    waiting |= turn->phase == COLI_TURN_WAITING && turn->last_pass == generator->engine->meter.passes;
    reading |= turn->phase == COLI_TURN_READING;
  }
  return waiting && reading;
}

// Turns with the least to read go first, so that a long prompt doesn't stall those that are decoding. Where a pass has
// no room for all of those, they take turns.
static bool goes_before(const ColiTurn *a, const ColiTurn *b) {
  return coli_unread(a) != coli_unread(b) ? coli_unread(a) < coli_unread(b) : a->last_pass < b->last_pass;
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

static bool reads_alone(const ColiTurn *turn) { return coli_watches_prompt(&turn->request) && turn->emitted == 0; }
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
  int64_t first = turn->emitted ? turn->length - 1 : coli_first_output(&turn->request, turn->length);
  int64_t silent = coli_max(first - read, 0), rows = coli_min(coli_unread(turn), room);
  if (rows - silent - (rows == coli_unread(turn)) > *spare) rows = silent + *spare;
  int64_t outputs = coli_max(rows - silent, 0);
  *spare -= outputs - (rows == coli_unread(turn));
  return (ColiAppend){turn->session, turn->tokens + read, rows, outputs};
}

// Recurrent state goes back further than a rejection, and reads those tokens again. Past so many, a pass without a
// draft takes them in for good.
enum { MOST_REREAD = 4 };

// Adds a draft to a decode step.
static void add_draft(ColiGenerator *generator, ColiTurn *turn, ColiAppend *append, int64_t room, int64_t *spare,
                      ColiError *error) {
  if (!coli_takes_drafts(generator, turn) || !turn->emitted || !append->outputs) return;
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
      coli_turn_continue(generator, turns[i], logits, appends[i].outputs);
      logits += appends[i].outputs * generator->engine->sizes.logits;
    }
  }
  if (!ok) error->kind = COLI_OK;
  coli_meter_lap(&generator->engine->meter, COLI_PHASE_SAMPLING);
  return true;
}
