#include "runtime/serve/server.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/serve/inbox.h"
#include "runtime/serve/media.h"
#include "runtime/serve/request.h"
#include "runtime/serve/telemetry.h"
#include "runtime/serve/watch.h"

// A pass waits for a late step for this share of the last pass's time, and for no more than this many seconds.
static const double PATIENCE = 0.125, MAX_PATIENCE = 0.01;

typedef struct {
  ColiEngine *engine;
  ColiHistory *history;
  ColiTelemetry telemetry;
  ColiGenerator generator;
  ColiInbox inbox;
  ColiAttachments attachments;
  FILE *output;
  int32_t *ids; // a frame's tokens
  int64_t id_capacity;
  int64_t emitted; // by all turns
} Server;

#define REPLY(server, ...) coli_frame_write((server)->output, NULL, 0, __VA_ARGS__)

static void send_payload(Server *server, const char *verb, const char *id, const void *payload, int64_t bytes) {
  coli_frame_write(server->output, payload, bytes, "%s %s %lld", verb, id, (long long)bytes);
}

static void on_logits(void *context, const ColiTurn *turn, const float *logits) {
  Server *server = context;
  send_payload(server, "LOGITS", turn->request.id, logits, server->engine->sizes.logits * (int64_t)sizeof *logits);
}

static void on_guess(void *context, const ColiTurn *turn, int64_t step, int32_t token, const float *logits) {
  Server *server = context;
  int64_t bytes = server->engine->sizes.logits * (int64_t)sizeof *logits;
  coli_frame_write(server->output, logits, bytes, "GUESS %s %lld %lld %lld %d", turn->request.id, (long long)bytes,
                   (long long)turn->length, (long long)step, token);
}

static void send_trace(Server *server, const char *id, const ColiTrace *trace, const char *side, const float *values) {
  int64_t bytes = trace->rows * trace->width * (int64_t)sizeof *values;
  coli_frame_write(server->output, values, bytes, "TRACE %s %lld %lld %s %s %s %lld %lld", id, (long long)bytes,
                   (long long)trace->layer, trace->point, side, trace->block, (long long)trace->position,
                   (long long)trace->width);
}

static void on_trace(void *server, const ColiTurn *turn, const ColiTrace *trace) {
  if (trace->input) send_trace(server, turn->request.id, trace, "input", trace->input);
  send_trace(server, turn->request.id, trace, "output", trace->output);
}

// `place` is the fields between the payload's length and the numbers.
static void send_scored(Server *server, const char *verb, const ColiTurn *turn, const char *place, int32_t token) {
  const ColiLogprobs *logprobs = &turn->logprobs;
  char text[16];
  int bytes = snprintf(text, sizeof text, "%d", token);
  fprintf(server->output, "%s %s %d%s %.6f %lld", verb, turn->request.id, bytes, place, logprobs->logprob,
          (long long)logprobs->count);
  for (int64_t i = 0; i < logprobs->count; i++)
    fprintf(server->output, " %d %.6f", logprobs->top[i].token, logprobs->top[i].score);
  REPLY(server, "\n%s", text);
}

static void on_token(void *context, const ColiTurn *turn, int32_t token) {
  Server *server = context;
  char text[16];
  server->emitted++;
  if (turn->request.wants_logprobs) {
    send_scored(server, "DATA", turn, "", token);
  } else {
    send_payload(server, "DATA", turn->request.id, text, snprintf(text, sizeof text, "%d", token));
  }
}

static void on_echo(void *server, const ColiTurn *turn, int64_t position) {
  char place[24];
  snprintf(place, sizeof place, " %lld", (long long)position);
  send_scored(server, "ECHO", turn, place, turn->tokens[position]);
}

static void on_waiting(void *server, const ColiTurn *turn) { REPLY((Server *)server, "WAIT %s", turn->request.id); }

static void lap(Server *server, ColiPhase phase) { coli_meter_lap(&server->engine->meter, phase); }

static void on_passed(void *context, bool wants_routes) {
  Server *server = context;
  coli_telemetry_pass(&server->telemetry, wants_routes);
}

// Whoever hears that a turn has ended can count on its routes being on disk.
static void learn(Server *server) {
  if (coli_history_end_turn(server->history)) coli_telemetry_resync(&server->telemetry);
}

static void on_failed(void *context, const ColiTurn *turn, const char *reason) {
  Server *server = context;
  learn(server);
  REPLY(server, "ERROR %s %s", turn->request.id, reason);
  lap(server, COLI_PHASE_OTHER);
}

static void on_done(void *context, const ColiTurn *turn) {
  Server *server = context;
  learn(server);
  coli_telemetry_done(&server->telemetry, turn);
  lap(server, COLI_PHASE_OTHER);
}

static ColiTurn *running_turn(Server *server, const char *id) {
  for (ColiTurn *turn = server->generator.turns; turn < server->generator.turns + server->generator.slots; turn++) {
    if (turn->phase != COLI_TURN_IDLE && strcmp(turn->request.id, id) == 0) return turn;
  }
  return NULL;
}

// The slot that a new request names, or NULL after refusing the request.
static ColiTurn *idle_turn(Server *server, const ColiFrame *frame) {
  int64_t slot;
  if (running_turn(server, frame->fields[1])) {
    REPLY(server, "ERROR %s DUPLICATE_ID", frame->fields[1]);
  } else if (frame->field_count < 3 || !coli_parse_int(frame->fields[2], 0, server->generator.slots - 1, &slot)) {
    REPLY(server, "ERROR %s BAD_REQUEST Slots run from 0 to %lld.", frame->fields[1],
          (long long)server->generator.slots - 1);
  } else if (server->generator.turns[slot].phase != COLI_TURN_IDLE) {
    REPLY(server, "ERROR %s SLOT_BUSY", frame->fields[1]);
  } else {
    return &server->generator.turns[slot];
  }
  return NULL;
}

static void submit(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  const ColiEngine *engine = server->engine;
  const char *id = frame->fields[1];
  ColiRequest request;
  const char *bad_field = coli_request_parse(frame, &request);
  ColiAttachments *attachments = &server->attachments;
  coli_attachments_keep(attachments, id);
  int64_t count = coli_parse_signed_ids(frame->payload, frame->payload_bytes, attachments->sent ? INT32_MIN : 0,
                                        engine->sizes.vocabulary, server->ids, server->id_capacity);
  if (bad_field) {
    REPLY(server, "ERROR %s BAD_REQUEST Bad %s.", id, bad_field);
  } else if (count < 0) {
    REPLY(server, "ERROR %s BAD_REQUEST Token ids run from 0 to %lld.", id, (long long)engine->sizes.vocabulary - 1);
  } else if (count == 0) {
    REPLY(server, "ERROR %s EMPTY_PROMPT", id);
  } else if (count + (request.max_tokens > 0) > engine->context) {
    REPLY(server, "ERROR %s CONTEXT_EXCEEDED %lld %lld", id, (long long)count, (long long)engine->context);
  } else if (!coli_attachments_fit(attachments, &request, server->ids, count)) {
    REPLY(server, "ERROR %s BAD_REQUEST %s", id, attachments->fault.message);
  } else {
    REPLY(server, "ACCEPT %s %lld", id, (long long)count);
    coli_attachments_give(attachments, turn->session);
    coli_turn_start(turn, &request, server->ids, count);
  }
}

static void save(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  int64_t bytes = coli_snapshot_bytes(turn->session);
  void *snapshot = malloc((size_t)bytes);
  if (!snapshot) {
    REPLY(server, "ERROR %s Out of memory for the snapshot.", frame->fields[1]);
    return;
  }
  coli_snapshot(turn->session, snapshot);
  send_payload(server, "STATE", frame->fields[1], snapshot, bytes);
  free(snapshot);
}

static void restore(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  ColiError error = {0};
  if (coli_restore(turn->session, frame->payload, frame->payload_bytes, &error)) {
    REPLY(server, "RESTORED %s %lld", frame->fields[1], (long long)turn->session->length);
  } else {
    REPLY(server, "ERROR %s BAD_SNAPSHOT %s", frame->fields[1], error.message);
  }
}

static void reach(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  int64_t length;
  if (frame->field_count == 4 && coli_parse_int(frame->fields[3], 0, INT64_MAX, &length)) {
    REPLY(server, "REACHABLE %s %lld", frame->fields[1], (long long)coli_session_reachable(turn->session, length));
  } else {
    REPLY(server, "ERROR %s BAD_REQUEST Bad length.", frame->fields[1]);
  }
}

static int64_t mask_bytes(const Server *server) { return coli_ceil_div(server->engine->sizes.logits, 8); }

// How many ids a step has, or -1.
static int64_t step_ids(Server *server, const ColiFrame *frame) {
  int64_t count = coli_parse_ids(frame->payload, frame->payload_bytes, server->engine->sizes.logits, server->ids,
                                 server->id_capacity);
  return count > server->id_capacity ? -1 : count;
}

// These two fill the turn's mask, and answer whether the payload was good.
static bool mask_from_ids(Server *server, const ColiFrame *frame, uint8_t *allowed) {
  int64_t count = step_ids(server, frame);
  memset(allowed, count ? 0 : 255, (size_t)mask_bytes(server));
  for (int64_t i = 0; i < count; i++) allowed[server->ids[i] / 8] |= (uint8_t)(1 << server->ids[i] % 8);
  return count >= 0;
}

static bool mask_from_bits(Server *server, const ColiFrame *frame, uint8_t *allowed) {
  int64_t bytes = mask_bytes(server), given = coli_min(frame->payload_bytes, bytes), first = 0;
  memcpy(allowed, frame->payload, (size_t)given);
  memset(allowed + given, 0, (size_t)(bytes - given));
  allowed[bytes - 1] &= (uint8_t)(255 >> (8 * bytes - server->engine->sizes.logits));
  while (first < bytes && !allowed[first]) first++;
  return first < bytes;
}

static void allow(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  bool masked = frame->payload_bytes > 0, bits = strcmp(frame->fields[0], "MASK") == 0;
  if (!turn->request.stepped || turn->step != COLI_STEP_UNKNOWN) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST The turn has no step to take.");
  } else if (masked && bits && !mask_from_bits(server, frame, turn->allowed)) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST The mask allows no token.");
  } else if (masked && !bits && !mask_from_ids(server, frame, turn->allowed)) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST The step has bad token ids.");
  } else {
    coli_turn_allow(&server->generator, turn, masked);
  }
  lap(server, COLI_PHASE_SAMPLING);
}

static void force(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  int64_t count = step_ids(server, frame);
  if (turn->phase != COLI_TURN_WAITING) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST The turn is not waiting for a step.");
  } else if (count < 1) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST The step has bad token ids.");
  } else if (count > 1 && turn->request.wants_logprobs) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST With logprobs, force one token at a time.");
  } else {
    coli_turn_force(&server->generator, turn, server->ids, count);
  }
  lap(server, COLI_PHASE_SAMPLING);
}

static void offer(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  int64_t count = step_ids(server, frame);
  if (!turn->request.stepped || turn->step != COLI_STEP_UNKNOWN) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST An offer comes ahead of a step.");
  } else if (count < 0) {
    coli_turn_fail(&server->generator, turn, "BAD_REQUEST The offer has bad token ids.");
  } else {
    coli_turn_offer(&server->generator, turn, server->ids, count);
  }
}

static void stop(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  if (strcmp(frame->fields[0], "STOP") == 0) {
    coli_turn_finish(&server->generator, turn);
  } else {
    coli_turn_fail(&server->generator, turn, "CANCELLED");
  }
}

static const struct {
  const char *verb;
  bool starts_request; // it names an idle slot; the others name a running turn
  void (*handle)(Server *server, const ColiFrame *frame, ColiTurn *turn);
} handlers[] = {{"SUBMIT", true, submit}, {"SAVE", true, save},   {"RESTORE", true, restore}, {"REACH", true, reach},
                {"ALLOW", false, allow},  {"MASK", false, allow}, {"FORCE", false, force},    {"STOP", false, stop},
                {"CANCEL", false, stop},  {"OFFER", false, offer}};

static void handle(Server *server, const ColiFrame *frame) {
  if (frame->field_count < 2 || strlen(frame->fields[1]) >= COLI_ID_BYTES) {
    REPLY(server, "ERROR 0 BAD_REQUEST A request needs an id of at most %d bytes.", COLI_ID_BYTES - 1);
    return;
  }
  if (strcmp(frame->fields[0], "MEDIA") == 0) {
    coli_attach(&server->attachments, server->engine, frame);
    return;
  }
  const char *id = frame->fields[1], *fault = frame->fault;
  ColiTurn *running = running_turn(server, id);
  for (int64_t i = 0; !fault && i < COLI_COUNT(handlers); i++) {
    if (strcmp(frame->fields[0], handlers[i].verb) != 0) continue;
    ColiTurn *turn = handlers[i].starts_request ? idle_turn(server, frame) : running;
    if (turn) handlers[i].handle(server, frame, turn);
    if (!turn && !handlers[i].starts_request) REPLY(server, "ERROR %s NOT_FOUND", id);
    return;
  }
  fault = fault ? fault : "BAD_REQUEST This engine does not take that frame.";
  if (running) {
    coli_turn_fail(&server->generator, running, fault);
  } else {
    REPLY(server, "ERROR %s %s", id, fault);
  }
}

static void shake_hands(Server *server, double load_seconds) {
  const ColiEngine *engine = server->engine;
  REPLY(server, "\x01\x01READY\x01\x01");
  REPLY(server,
        "CAPS family=%s isa=%s threads=%d context=%lld state_bytes=%lld load_s=%.4f expert_layers=%lld "
        "fingerprint=%016llx draft=%lld",
        engine->family->id, coli_isa_name(engine->isa), coli_pool_threads(engine->loader.pool),
        (long long)engine->context, (long long)coli_session_memory(engine), load_seconds,
        (long long)engine->experts.layers.count, (unsigned long long)engine->fingerprint, (long long)engine->draft);
  coli_telemetry_greet(&server->telemetry);
}

static void between_passes(Server *server) {
  if (coli_history_repin(server->history, server->emitted)) lap(server, COLI_PHASE_EXPERT_WAIT);
  if (coli_history_keep_up(server->history)) coli_telemetry_resync(&server->telemetry);
}

// Answers whether there was any. With `wait`, none means that the input has ended.
static bool handle_frames(Server *server, bool wait) {
  const ColiFrame *frame = coli_inbox_peek(&server->inbox, wait);
  if (wait) lap(server, COLI_PHASE_IDLE);
  if (!frame) return false;
  for (; frame; frame = coli_inbox_peek(&server->inbox, false)) {
    lap(server, COLI_PHASE_OTHER);
    handle(server, frame);
    if (strcmp(frame->fields[0], "SUBMIT") == 0) coli_attachments_keep(&server->attachments, NULL);
    coli_inbox_drop(&server->inbox);
  }
  return true;
}

// A step that comes a moment late would miss a whole pass.
static void await_stragglers(Server *server, double pass_seconds) {
  double deadline = coli_os_seconds() + fmin(PATIENCE * pass_seconds, MAX_PATIENCE);
  while (coli_generator_has_straggler(&server->generator) && coli_os_seconds() < deadline) {
    if (!handle_frames(server, false)) coli_thread_yield();
  }
}

static void serve_until_end(Server *server) {
  ColiGenerator *generator = &server->generator;
  generator->pass_error = &coli_watch.pass;
  for (bool more = true; more && !coli_watch.orphaned;) {
    if (coli_encode_next(generator)) {
      handle_frames(server, false);
      continue;
    }
    double started = coli_os_seconds();
    if (!coli_generator_step(generator)) {
      more = handle_frames(server, true);
      continue;
    }
    double seconds = coli_os_seconds() - started;
    between_passes(server);
    handle_frames(server, false);
    await_stragglers(server, seconds);
  }
  for (ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    if (turn->phase != COLI_TURN_IDLE) coli_turn_fail(generator, turn, "CANCELLED");
  }
  while (coli_inbox_peek(&server->inbox, true)) coli_inbox_drop(&server->inbox);
}

bool coli_serve(ColiEngine *engine, ColiHistory *history, int64_t slots, double load_seconds, FILE *input, FILE *output,
                ColiError *error) {
  Server *server = coli_allocate(1, sizeof *server, error);
  if (!server) return false;
  server->engine = engine;
  server->history = history;
  server->output = output;
  server->id_capacity = coli_max(engine->context, engine->sizes.logits);
  server->ids = coli_allocate(server->id_capacity, sizeof *server->ids, error);
  // The largest payload is a full snapshot, or ids of up to 8 digits.
  int64_t max_payload = coli_session_memory(engine) + 16 * server->id_capacity + (16 << 20);
  for (int modality = 0; modality < COLI_MODALITIES; modality++) {
    if (coli_ok(&engine->towers[modality].fault)) max_payload = coli_max(max_payload, COLI_MAX_MEDIA_BYTES);
  }
  ColiListener listener = {server,    on_logits, on_token,  on_waiting, on_done,
                           on_failed, on_trace,  on_passed, on_echo,    on_guess};
  // A mask, which may have been padded, or a short prompt.
  int64_t usual_payload = mask_bytes(server) + 4096;
  if (coli_telemetry_open(&server->telemetry, engine, output, error) &&
      coli_generator_open(&server->generator, engine, slots, listener, error) &&
      coli_inbox_open(&server->inbox, input, usual_payload, max_payload, error)) {
    coli_watch.serving = true;
    shake_hands(server, load_seconds);
    serve_until_end(server);
    coli_inbox_close(&server->inbox);
  }
  coli_attachments_keep(&server->attachments, NULL);
  coli_generator_close(&server->generator);
  coli_telemetry_close(&server->telemetry);
  free(server->ids);
  free(server);
  return coli_ok(error);
}
