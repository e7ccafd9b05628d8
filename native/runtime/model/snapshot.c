// A snapshot is a header, the tokens, the entries in use of each state, a draft head's cursor if there is a head, and a
// checksum of all that.
#include "runtime/model/head.h"
#include "runtime/vulkan/whole.h"

typedef struct {
  char magic[8];
  uint64_t fingerprint;
  int64_t length, furthest;
} Header;

static const char magic[8] = {'C', 'O', 'L', 'I', 'S', 'N', 'P', '1'};

static int64_t live_bytes(const ColiState *state, int64_t length) {
  return coli_min(coli_ceil_div(length, state->entry_tokens), state->entries) * coli_entry_bytes(state);
}

static int64_t cursor_bytes(const ColiEngine *engine) {
  return coli_has_head(engine) ? (int64_t)sizeof(ColiHeadCursor) : 0;
}

static int64_t bytes_at(const ColiEngine *engine, int64_t length) {
  int64_t bytes = (int64_t)(sizeof(Header) + (size_t)length * sizeof(int32_t) + sizeof(uint64_t));
  for (int64_t i = 0; i < engine->binder.states.count; i++)
    bytes += live_bytes(&engine->binder.states.items[i], length);
  return bytes + cursor_bytes(engine);
}

int64_t coli_snapshot_bytes(const ColiSession *session) { return bytes_at(session->engine, session->length); }

static char *put(char *at, const void *data, int64_t bytes) { return (char *)memcpy(at, data, (size_t)bytes) + bytes; }

static const char *get(const char *at, void *data, int64_t bytes) {
  memcpy(data, at, (size_t)bytes);
  return at + bytes;
}

static char *put_state(char *at, const ColiSession *session, const ColiState *state, ColiError *error) {
  int64_t bytes = live_bytes(state, session->length);
  if (!coli_state_is_on_device(session->engine, state)) return put(at, session->state[state->index], bytes);
  coli_whole_read_state(session, state->index, at, bytes, error);
  return at + bytes;
}

static const char *get_state(const char *at, ColiSession *session, const ColiState *state, ColiError *error) {
  int64_t bytes = live_bytes(state, session->length);
  if (!coli_state_is_on_device(session->engine, state)) return get(at, session->state[state->index], bytes);
  coli_whole_write_state(session, state->index, at, bytes, error);
  return at + bytes;
}

bool coli_snapshot(const ColiSession *session, void *snapshot, ColiError *error) {
  const ColiEngine *engine = session->engine;
  Header header = {.fingerprint = engine->fingerprint, .length = session->length, .furthest = session->furthest};
  memcpy(header.magic, magic, sizeof magic);
  char *at = put(snapshot, &header, sizeof header);
  at = put(at, session->tokens, session->length * (int64_t)sizeof(int32_t));
  for (int64_t i = 0; i < engine->binder.states.count; i++)
    at = put_state(at, session, &engine->binder.states.items[i], error);
  if (!coli_ok(error)) return false;
  at = put(at, &session->head, cursor_bytes(engine));
  uint64_t checksum = coli_hash(0, snapshot, at - (char *)snapshot);
  put(at, &checksum, sizeof checksum);
  return true;
}

static bool is_intact(const char *snapshot, int64_t bytes) {
  uint64_t checksum;
  int64_t body = bytes - (int64_t)sizeof checksum;
  if (body < (int64_t)sizeof(Header) || memcmp(snapshot, magic, sizeof magic) != 0) return false;
  get(snapshot + body, &checksum, sizeof checksum);
  return checksum == coli_hash(0, snapshot, body);
}

bool coli_restore(ColiSession *session, const void *snapshot, int64_t bytes, ColiError *error) {
  static const char damaged[] = "The snapshot is damaged. Send the conversation's tokens instead.";
  const ColiEngine *engine = session->engine;
  if (!is_intact(snapshot, bytes)) return coli_fail(error, COLI_ERROR_FORMAT, damaged);
  Header header;
  const char *at = get(snapshot, &header, sizeof header);
  if (header.fingerprint != engine->fingerprint) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "The snapshot is from another model, or from other --quant, --exact or --mtp settings.");
  }
  if (header.length > engine->context) {
    return coli_fail(error, COLI_ERROR_FORMAT, "The snapshot has %lld tokens, but the context is %lld. Raise --ctx.",
                     (long long)header.length, (long long)engine->context);
  }
  if (header.length < 0 || header.furthest < header.length || bytes != bytes_at(engine, header.length))
    return coli_fail(error, COLI_ERROR_FORMAT, damaged);
  coli_session_reset(session);
  session->length = header.length;
  session->furthest = header.furthest;
  at = get(at, session->tokens, session->length * (int64_t)sizeof(int32_t));
  for (int64_t i = 0; i < engine->binder.states.count; i++)
    at = get_state(at, session, &engine->binder.states.items[i], error);
  if (!coli_ok(error)) {
    coli_session_reset(session);
    return false;
  }
  ColiHeadCursor cursor = {0};
  get(at, &cursor, cursor_bytes(engine));
  // What lay past the session's length is not in the snapshot.
  session->head = (ColiHeadCursor){.entries = coli_max(coli_min(cursor.entries, header.length - 1), 0),
                                   .oldest = coli_min(cursor.oldest, header.length),
                                   .seen = header.length};
  return true;
}
