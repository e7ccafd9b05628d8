// A Session owns the state of one sequence.
#pragma once

#include "runtime/model/engine.h"

// By position. It owns its items' input and output.
typedef COLI_ARRAY(ColiMedia) ColiMediaList;

void coli_media_release(ColiMedia *item);
// Leaves it empty.
void coli_media_clear(ColiMediaList *list);

// How far a draft head has come. It may rest on `tokens` past the session's length, which last until others replace
// them.
typedef struct {
  int64_t entries;      // that it has made
  int64_t oldest, seen; // the model's states are kept from the one to under the other
} ColiHeadCursor;

typedef struct ColiDeviceState ColiDeviceState;

static inline int64_t coli_state_bytes(const ColiState *state) {
  return coli_size_mul(state->entries, coli_entry_bytes(state));
}

typedef struct {
  ColiEngine *engine;
  int64_t length;
  int64_t furthest; // the longest it has been since its reset: rings hold what came before that
  int32_t *tokens;  // [length]
  void **state;     // one buffer for each state that the blocks declared
  char *marked;     // with drafts: a copy of the recurrent state, if there is any
  int64_t marked_length;
  ColiHeadCursor head;
  ColiMediaList media; // of the sequence that it is reading. An item's rows have negative tokens.
  ColiArena arena;
  ColiDeviceState *on_device; // or NULL. See vulkan/whole.h.
} ColiSession;

ColiSession *coli_session_open(ColiEngine *engine, ColiError *error);
void coli_session_close(ColiSession *session);
// Bytes of state that a session of this engine allocates.
int64_t coli_session_memory(const ColiEngine *engine);

void coli_session_reset(ColiSession *session);
// The longest length, no more than `length`, that the session can go back to: any with per-token state alone,
// a few tokens with windows, and none with recurrent state. 0 is always in reach.
int64_t coli_session_reachable(const ColiSession *session, int64_t length);
// False, with nothing changed, if that length is out of reach.
bool coli_session_truncate(ColiSession *session, int64_t length);

// Ahead of a pass of up to COLI_UNDO_TOKENS that may have to be undone.
void coli_session_mark(ColiSession *session);
// Goes back to `length`, or with recurrent state to the mark.
void coli_session_undo(ColiSession *session, int64_t length);

typedef struct {
  ColiSession *session;
  const int32_t *tokens;
  int64_t count;
  int64_t outputs; // logits are wanted for this many of the last tokens
} ColiAppend;

// One forward pass over different sessions, of at most a chunk of tokens in all. `logits` receives a row for each
// output, in order. Refused tokens change nothing; if the pass itself fails, its sessions are reset.
bool coli_append(ColiEngine *engine, const ColiAppend *appends, int64_t count, float *logits, ColiError *error);

// The same for one session, whose activations go to the tracer.
bool coli_append_traced(const ColiAppend *append, ColiTracer tracer, float *logits, ColiError *error);

// The parts of a pass, for a head's: a batch with no rows, the pass itself, a span, and the id that a row embeds for
// its token.
ColiRun coli_empty_run(ColiEngine *engine, float *logits, ColiError *error);
void coli_run_forward(ColiEngine *engine, bool of_head, ColiRun *run);
ColiSpan coli_session_span(const ColiSession *session, int64_t position, int64_t row, int64_t rows);
int32_t coli_session_input(const ColiSession *session, int64_t position, int32_t token);

// A snapshot is opaque, and fits any session of the same model and precision whose context holds it.
int64_t coli_snapshot_bytes(const ColiSession *session);
// It fails only if the state is on a GPU that does.
bool coli_snapshot(const ColiSession *session, void *snapshot, ColiError *error);
// A refused snapshot changes nothing. If a GPU fails to take it, the session is reset.
bool coli_restore(ColiSession *session, const void *snapshot, int64_t bytes, ColiError *error);
