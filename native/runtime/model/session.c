#include "runtime/model/session.h"

#include <stdlib.h>

#include "runtime/model/head.h"
#include "runtime/vulkan/whole.h"

int64_t coli_session_memory(const ColiEngine *engine) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < engine->binder.states.count; i++)
    bytes = coli_size_add(bytes, coli_state_bytes(&engine->binder.states.items[i]));
  return bytes;
}

static bool open_host_state(ColiSession *session, ColiError *error) {
  const ColiEngine *engine = session->engine;
  const ColiState *states = engine->binder.states.items;
  int64_t count = engine->binder.states.count, marked_bytes = 0;
  for (int64_t i = 0; i < count; i++) {
    if (coli_state_is_on_device(engine, &states[i])) continue;
    coli_arena_reserve(&session->arena, coli_state_bytes(&states[i]));
    if (engine->draft && states[i].extent == COLI_STATE_SEQUENCE)
      marked_bytes = coli_size_add(marked_bytes, coli_state_bytes(&states[i]));
  }
  coli_arena_reserve(&session->arena, marked_bytes);
  if (!coli_arena_commit(&session->arena, "a session's state", error)) return false;
  for (int64_t i = 0; i < count; i++) {
    if (!coli_state_is_on_device(engine, &states[i]))
      session->state[i] = coli_arena_take(&session->arena, coli_state_bytes(&states[i]));
  }
  if (marked_bytes) session->marked = coli_arena_take(&session->arena, marked_bytes);
  return true;
}

ColiSession *coli_session_open(ColiEngine *engine, ColiError *error) {
  ColiSession *session = coli_allocate(1, sizeof *session, error);
  if (!session) return NULL;
  session->engine = engine;
  session->tokens = coli_allocate(engine->context, sizeof *session->tokens, error);
  session->state = coli_allocate(engine->binder.states.count, sizeof *session->state, error);
  if (coli_ok(error) && open_host_state(session, error) && (!engine->whole || coli_whole_open_state(session, error)))
    return session;
  coli_session_close(session);
  return NULL;
}

void coli_media_release(ColiMedia *item) {
  free(item->input);
  free(item->output);
  item->input = item->output = NULL;
}

void coli_media_clear(ColiMediaList *list) {
  for (int64_t i = 0; i < list->count; i++) coli_media_release(&list->items[i]);
  free(list->items);
  *list = (ColiMediaList){0};
}

void coli_session_close(ColiSession *session) {
  if (!session) return;
  coli_media_clear(&session->media);
  coli_whole_close_state(session);
  coli_arena_free(&session->arena);
  free(session->state);
  free(session->tokens);
  free(session);
}

void coli_session_reset(ColiSession *session) {
  session->length = session->furthest = 0;
  session->head = (ColiHeadCursor){0};
}

static bool can_undo(const ColiState *state, int64_t furthest, int64_t length) {
  if (state->extent == COLI_STATE_CONTEXT || state->extent == COLI_STATE_RECENT) return true;
  if (state->extent == COLI_STATE_SEQUENCE) return false;
  return furthest - length <= COLI_UNDO_TOKENS || furthest <= state->entries * state->entry_tokens;
}

int64_t coli_session_reachable(const ColiSession *session, int64_t length) {
  if (length >= session->length) return session->length;
  const ColiBinder *binder = &session->engine->binder;
  for (int64_t i = 0; i < binder->states.count; i++) {
    if (!can_undo(&binder->states.items[i], session->furthest, length)) return 0;
  }
  return coli_max(length, 0);
}

bool coli_session_truncate(ColiSession *session, int64_t length) {
  if (coli_session_reachable(session, length) != length) return false;
  session->length = length;
  if (length == 0) coli_session_reset(session);
  return true;
}

static void copy_recurrent(ColiSession *session, bool back) {
  const ColiBinder *binder = &session->engine->binder;
  char *copy = session->marked;
  if (copy && session->on_device) {
    coli_whole_copy_recurrent(session, back);
    return;
  }
  for (int64_t i = 0; copy && i < binder->states.count; i++) {
    if (binder->states.items[i].extent != COLI_STATE_SEQUENCE) continue;
    size_t bytes = (size_t)coli_state_bytes(&binder->states.items[i]);
    memcpy(back ? session->state[i] : copy, back ? copy : session->state[i], bytes);
    copy += bytes;
  }
}

void coli_session_mark(ColiSession *session) {
  session->marked_length = session->length;
  copy_recurrent(session, false);
}

void coli_session_undo(ColiSession *session, int64_t length) {
  if (coli_session_truncate(session, length)) return;
  copy_recurrent(session, true);
  session->length = session->marked_length;
}

// The item that has a row at that position, or NULL. Its output lasts only until the model has read it.
static const ColiMedia *item_at(const ColiSession *session, int64_t position) {
  for (int64_t i = 0; i < session->media.count; i++) {
    const ColiMedia *item = &session->media.items[i];
    if (position >= item->position && position < item->position + coli_grid_cells(item->layout)) return item;
  }
  return NULL;
}

static bool is_encoded(const ColiMedia *item) { return item && item->output; }

static bool check_append(const ColiEngine *engine, const ColiAppend *append, const ColiRun *run) {
  const ColiSession *session = append->session;
  bool valid = session->engine == engine && append->count > 0 && append->count <= engine->chunk - run->rows &&
               append->outputs >= 0 && append->outputs <= append->count;
  for (int64_t i = 0; i < run->span_count; i++) valid = valid && run->spans[i].state != session->state;
  if (!valid)
    return coli_fail(run->error, COLI_ERROR_FORMAT,
                     "A batch holds at most a chunk of tokens, from distinct sessions of one engine.");
  if (session->length + append->count > engine->context) {
    return coli_fail(run->error, COLI_ERROR_FORMAT, "The context of %lld tokens is full. Raise --ctx.",
                     (long long)engine->context);
  }
  for (int64_t i = 0; i < append->count; i++) {
    int32_t token = append->tokens[i];
    if (token < 0 ? is_encoded(item_at(session, session->length + i)) : token < engine->sizes.vocabulary) continue;
    return coli_fail(run->error, COLI_ERROR_FORMAT, "Token id %d is out of range: the vocabulary has %lld.", token,
                     (long long)engine->sizes.vocabulary);
  }
  return true;
}

ColiRun coli_empty_run(ColiEngine *engine, float *logits, ColiError *error) {
  return (ColiRun){.pool = engine->loader.pool,
                   .error = error,
                   .exact = engine->binder.exact,
                   .tokens = engine->batch.tokens,
                   .positions = engine->batch.positions,
                   .spans = engine->batch.spans,
                   .outputs = engine->batch.outputs,
                   .logits = logits,
                   .packed = engine->batch.packed,
                   .embedded = engine->batch.embedded,
                   .hidden = engine->binder.head.fresh,
                   .meter = &engine->meter,
                   .multiplier = engine->multiplier};
}

void coli_run_forward(ColiEngine *engine, bool of_head, ColiRun *run) {
  const ColiFamily *family = engine->family;
  if (engine->whole) {
    coli_whole_run(engine->whole, of_head ? family->draft_vulkan : family->forward_vulkan, run);
  } else {
    (of_head ? family->draft : family->forward)[engine->isa](engine->model, run);
  }
}

ColiSpan coli_session_span(const ColiSession *session, int64_t position, int64_t row, int64_t rows) {
  return (ColiSpan){session->state, position, row, rows, session->media.items, session->media.count};
}

int32_t coli_session_input(const ColiSession *session, int64_t position, int32_t token) {
  if (token >= 0) return token;
  const ColiMedia *item = item_at(session, position);
  return item ? (int32_t)session->engine->towers[item->modality].sizes.placeholder : 0;
}

static void add_rows(ColiEngine *engine, const ColiAppend *append, ColiRun *run) {
  const ColiSession *session = append->session;
  engine->batch.spans[run->span_count++] = coli_session_span(session, session->length, run->rows, append->count);
  for (int64_t i = 0; i < append->count; i++, run->rows++) {
    const ColiMedia *item = append->tokens[i] < 0 ? item_at(session, session->length + i) : NULL;
    engine->batch.tokens[run->rows] = coli_session_input(session, session->length + i, append->tokens[i]);
    engine->batch.embedded[run->rows] =
        item ? item->output + (session->length + i - item->position) * engine->sizes.embedding : NULL;
    engine->batch.positions[run->rows] = (int32_t)(session->length + i);
    if (i >= append->count - append->outputs) engine->batch.outputs[run->output_count++] = (int32_t)run->rows;
  }
}

static bool run_pass(ColiEngine *engine, const ColiAppend *appends, int64_t count, ColiTracer tracer, float *logits,
                     ColiError *error) {
  ColiRun run = coli_empty_run(engine, logits, error);
  run.tracer = tracer;
  coli_meter_lap(run.meter, COLI_PHASE_OTHER);
  for (const ColiAppend *append = appends; append < appends + count; append++) {
    if (!check_append(engine, append, &run)) return false;
    add_rows(engine, append, &run);
  }
  coli_run_forward(engine, false, &run);
  coli_meter_lap(run.meter, COLI_PHASE_HEAD);
  run.meter->passes++;
  for (int64_t i = 0, row = 0; coli_has_head(engine) && coli_ok(error) && i < count; row += appends[i++].count)
    coli_head_follow(&appends[i], row, error);
  for (const ColiAppend *append = appends; append < appends + count; append++) {
    ColiSession *session = append->session;
    memmove(session->tokens + session->length, append->tokens, (size_t)append->count * sizeof *append->tokens);
    session->length += append->count;
    session->furthest = coli_max(session->furthest, session->length);
    if (!coli_ok(error)) coli_session_reset(session);
  }
  return coli_ok(error);
}

bool coli_append(ColiEngine *engine, const ColiAppend *appends, int64_t count, float *logits, ColiError *error) {
  return run_pass(engine, appends, count, (ColiTracer){0}, logits, error);
}

bool coli_append_traced(const ColiAppend *append, ColiTracer tracer, float *logits, ColiError *error) {
  return run_pass(append->session->engine, append, 1, tracer, logits, error);
}
