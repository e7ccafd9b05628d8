#include "runtime/model/head.h"

static float *recent_state(const ColiSession *session, int64_t position) {
  return coli_state_entry(&(ColiSpan){.state = session->state}, &session->engine->binder.head.recent, position);
}

// Puts tokens into the session's list, and forgets what was made from those that they replace.
static void take_tokens(ColiSession *session, const int32_t *tokens, int64_t count) {
  ColiHeadCursor *cursor = &session->head;
  int32_t *place = session->tokens + session->length;
  int64_t same = 0;
  while (same < count && place[same] == tokens[same]) same++;
  if (same == count) return;
  cursor->seen = coli_min(cursor->seen, session->length + same);
  cursor->entries = coli_min(cursor->entries, coli_max(session->length + same - 1, 0));
  memmove(place, tokens, (size_t)count * sizeof *tokens);
}

// Makes `rows` entries from the states in the head's `rows`. With logits, the first of those becomes the last's output.
static bool run_head(ColiSession *session, int64_t first, const int32_t *tokens, int64_t rows, float *logits,
                     ColiError *error) {
  ColiEngine *engine = session->engine;
  ColiRun run = coli_empty_run(engine, logits, error);
  run.hidden = engine->binder.head.rows;
  run.meter = NULL;
  engine->batch.spans[run.span_count++] = coli_session_span(session, first, 0, rows);
  for (; run.rows < rows; run.rows++) {
    // A tower's output may be gone by now, so the head reads its placeholder.
    run.tokens[run.rows] = coli_session_input(session, first + run.rows + 1, tokens[run.rows]);
    run.positions[run.rows] = (int32_t)(first + run.rows);
    run.embedded[run.rows] = NULL;
  }
  if (logits) run.outputs[run.output_count++] = (int32_t)(rows - 1);
  coli_run_forward(engine, true, &run);
  coli_meter_lap(&engine->meter, COLI_PHASE_HEAD);
  session->furthest = coli_max(session->furthest, first + rows + 1);
  return coli_ok(error);
}

// Makes the entries before `end`. States from the session's length on are in `fresh`, if that is given.
static bool advance(ColiSession *session, int64_t end, const float *fresh, float *logits, ColiError *error) {
  const ColiHeadBinding *head = &session->engine->binder.head;
  for (int64_t first; (first = session->head.entries) < end;) {
    int64_t rows = coli_min(end - first, session->engine->chunk);
    for (int64_t row = 0; row < rows; row++) {
      int64_t past = first + row - session->length;
      const float *state = fresh && past >= 0 ? fresh + past * head->width : recent_state(session, first + row);
      memcpy(head->rows + row * head->width, state, (size_t)head->width * sizeof *state);
    }
    if (!run_head(session, first, session->tokens + first + 1, rows, first + rows == end ? logits : NULL, error))
      return false;
    session->head.entries += rows;
  }
  return true;
}

void coli_head_follow(const ColiAppend *append, int64_t row, ColiError *error) {
  ColiSession *session = append->session;
  ColiHeadCursor *cursor = &session->head;
  const ColiHeadBinding *head = &session->engine->binder.head;
  const float *fresh = head->fresh + row * head->width;
  int64_t start = session->length, end = start + append->count, kept = end - head->recent.entries;
  take_tokens(session, append->tokens, append->count);
  if (cursor->entries < kept && !advance(session, end - 1, fresh, NULL, error)) return;
  for (int64_t at = coli_max(start, kept); at < end; at++)
    memcpy(recent_state(session, at), fresh + (at - start) * head->width, (size_t)head->width * sizeof *fresh);
  cursor->oldest = coli_max(coli_min(cursor->oldest, start), kept);
  cursor->seen = end;
}

int64_t coli_head_reusable(const ColiSession *session, int64_t length) {
  // A tower's row can't be read again without its item.
  bool lost = length > 0 && length <= session->head.oldest && session->tokens[length - 1] >= 0;
  return lost && coli_session_reachable(session, length - 1) == length - 1 ? length - 1 : length;
}

bool coli_head_guess(ColiSession *session, const int32_t *tokens, int64_t count, float *logits, ColiError *error) {
  take_tokens(session, tokens + session->length, count - session->length);
  if (count < 2 || session->head.seen < count - 1) return false;
  session->head.entries = coli_min(session->head.entries, count - 2);
  return advance(session, count - 1, NULL, logits, error);
}

// These entries aren't counted, so the next true ones overwrite them.
bool coli_head_guess_on(ColiSession *session, int64_t step, int32_t guessed, float *logits, ColiError *error) {
  return run_head(session, session->head.entries + step - 1, &guessed, 1, logits, error);
}
