#include "runtime/serve/server.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/serve/inbox.h"
#include "runtime/serve/media.h"
#include "runtime/serve/reporter.h"
#include "runtime/serve/request.h"
#include "runtime/serve/steps.h"
#include "runtime/serve/watch.h"
#include "runtime/vulkan/backend.h"

// A pass waits for a late step for this share of the last pass's time, and for no more than this many seconds.
static const double PATIENCE = 0.125, MAX_PATIENCE = 0.01;

typedef struct {
  ColiEngine *engine;
  ColiReporter reporter;
  ColiGenerator generator;
  ColiInbox inbox;
  ColiAttachments attachments;
  int32_t *ids; // a frame's tokens
  int64_t id_capacity;
} Server;

#define REPLY(server, ...) COLI_REPLY(&(server)->reporter, __VA_ARGS__)

static void lap(Server *server, ColiPhase phase) { coli_meter_lap(&server->engine->meter, phase); }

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
  ColiError error = {0};
  if (coli_snapshot(turn->session, snapshot, &error)) {
    coli_report_payload(&server->reporter, "STATE", frame->fields[1], snapshot, bytes);
  } else {
    REPLY(server, "ERROR %s %s", frame->fields[1], error.message);
  }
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

static void steer(Server *server, const ColiFrame *frame, ColiTurn *turn) {
  coli_steer(&(ColiSteps){&server->generator, server->ids, server->id_capacity}, frame, turn);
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
                {"ALLOW", false, steer},  {"MASK", false, steer}, {"FORCE", false, steer},    {"STOP", false, stop},
                {"CANCEL", false, stop},  {"OFFER", false, steer}};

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
  coli_telemetry_greet(&server->reporter.telemetry);
}

static void between_passes(Server *server) {
  if (coli_history_repin(server->reporter.history, server->reporter.emitted)) lap(server, COLI_PHASE_EXPERT_WAIT);
  if (coli_history_keep_up(server->reporter.history)) coli_telemetry_resync(&server->reporter.telemetry);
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

// A lost GPU took its weights along, so the engine must be started again. The launcher ends the input at this line.
static void announce_loss(FILE *output, const ColiError *error) {
  fprintf(output, "LOAD_FAIL kind=%s %s\n", coli_error_kind_name(error), error->message);
  fflush(output);
}

static void serve_until_end(Server *server, ColiError *error) {
  ColiGenerator *generator = &server->generator;
  generator->pass_error = &coli_watch.pass;
  for (bool more = true; more && !coli_watch.orphaned && coli_vulkan_is_sound(server->engine, error);) {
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
    if (turn->phase != COLI_TURN_IDLE) coli_turn_fail(generator, turn, coli_ok(error) ? "CANCELLED" : error->message);
  }
  if (!coli_ok(error)) announce_loss(server->reporter.output, error);
  while (coli_inbox_peek(&server->inbox, true)) coli_inbox_drop(&server->inbox);
}

bool coli_serve(ColiEngine *engine, ColiHistory *history, int64_t slots, double load_seconds, FILE *input, FILE *output,
                ColiError *error) {
  Server *server = coli_allocate(1, sizeof *server, error);
  if (!server) return false;
  server->engine = engine;
  server->reporter = (ColiReporter){.engine = engine, .history = history, .output = output};
  server->id_capacity = coli_max(engine->context, engine->sizes.logits);
  server->ids = coli_allocate(server->id_capacity, sizeof *server->ids, error);
  // The largest payload is a full snapshot, or ids of up to 8 digits.
  int64_t max_payload = coli_session_memory(engine) + 16 * server->id_capacity + (16 << 20);
  for (int modality = 0; modality < COLI_MODALITIES; modality++) {
    if (coli_ok(&engine->towers[modality].fault)) max_payload = coli_max(max_payload, COLI_MAX_MEDIA_BYTES);
  }
  ColiListener listener = coli_reporter_listener(&server->reporter);
  // A mask, which may have been padded, or a short prompt.
  int64_t usual_payload = coli_mask_bytes(engine) + 4096;
  if (coli_telemetry_open(&server->reporter.telemetry, engine, output, error) &&
      coli_generator_open(&server->generator, engine, slots, listener, error) &&
      coli_inbox_open(&server->inbox, input, usual_payload, max_payload, error)) {
    coli_watch.serving = true;
    shake_hands(server, load_seconds);
    serve_until_end(server, error);
    coli_inbox_close(&server->inbox);
  }
  coli_attachments_keep(&server->attachments, NULL);
  coli_generator_close(&server->generator);
  coli_telemetry_close(&server->reporter.telemetry);
  free(server->ids);
  free(server);
  return coli_ok(error);
}
