#include "addon/driver.h"

#include <stdlib.h>

#include "runtime/serve/media.h"
#include "runtime/serve/request.h"
#include "runtime/settings/arguments.h"

struct ColiDriverThread {
  ColiThread thread;
};

ColiDriverThread *coli_driver_spawn(void *(*body)(void *), void *argument) {
  ColiError error = {0};
  ColiDriverThread *thread = coli_allocate(1, sizeof *thread, &error);
  if (thread && coli_thread_start(&thread->thread, body, argument, &error)) return thread;
  free(thread);
  return NULL;
}

void coli_driver_join(ColiDriverThread *thread) {
  if (thread) coli_thread_join(thread->thread);
  free(thread);
}

// What a turn has said and nobody has collected.
typedef struct {
  bool has_token;
  int32_t token;
  ColiError failure;
} News;

struct ColiDriver {
  ColiArguments arguments;
  ColiEngine *engine;
  ColiHistory *history;
  ColiGenerator generator;
  ColiAttachments attachments;
  News news[COLI_MAX_SLOTS];
  int64_t emitted; // by all turns
  ColiError error;
};

ColiDriver *coli_driver_new(void) { return calloc(1, sizeof(ColiDriver)); }

void coli_driver_free(ColiDriver *driver) {
  if (driver) coli_driver_unload(driver);
  free(driver);
}

const char *coli_driver_error(const ColiDriver *driver) { return driver->error.message; }

static ColiError *fresh_error(ColiDriver *driver) {
  driver->error.kind = COLI_OK;
  return &driver->error;
}

static bool refuse(ColiDriver *driver, const char *reason) {
  return coli_fail(fresh_error(driver), COLI_ERROR_FORMAT, "%s", reason);
}

static News *news_of(ColiDriver *driver, const ColiTurn *turn) { return &driver->news[turn - driver->generator.turns]; }

static void on_token(void *context, const ColiTurn *turn, int32_t token) {
  ColiDriver *driver = context;
  driver->emitted++;
  news_of(driver, turn)->has_token = true;
  news_of(driver, turn)->token = token;
}

static void on_done(void *context, const ColiTurn *turn) {
  (void)turn;
  coli_history_end_turn(((ColiDriver *)context)->history);
}

static void on_failed(void *context, const ColiTurn *turn, const char *reason) {
  coli_fail(&news_of(context, turn)->failure, COLI_ERROR_FORMAT, "%s", reason);
  on_done(context, turn);
}

static void on_waiting(void *context, const ColiTurn *turn) { (void)context, (void)turn; }
static void on_passed(void *context, bool wants_routes) { (void)context, (void)wants_routes; }

bool coli_driver_load(ColiDriver *driver, char **words, const char *isa) {
  ColiArguments *arguments = &driver->arguments;
  if (driver->engine) return refuse(driver, "A model is loaded already.");
  ColiError *error = fresh_error(driver);
  if (!coli_arguments_read(arguments, words, NULL, error)) return false;
  if (!arguments->options.folder) return refuse(driver, "No model was given.");
  arguments->options.isa = isa;
  const char *obstacle = arguments->numa ? coli_os_interleave() : NULL;
  if (obstacle) fprintf(stderr, "--numa (COLI_NUMA) has no effect: %s.\n", obstacle);
  ColiListener listener = {.context = driver,
                           .token = on_token,
                           .waiting = on_waiting,
                           .done = on_done,
                           .failed = on_failed,
                           .passed = on_passed};
  driver->engine = coli_engine_inspect(&coli_family, &arguments->options, error);
  driver->history =
      driver->engine ? coli_history_open(driver->engine, &arguments->options, &arguments->history, error) : NULL;
  if (driver->history && coli_generator_open(&driver->generator, driver->engine, arguments->slots, listener, error))
    return true;
  ColiError cause = {0};
  coli_fail(&cause, error->kind, "%s", error->message);
  coli_driver_unload(driver);
  return refuse(driver, cause.message);
}

bool coli_driver_unload(ColiDriver *driver) {
  ColiError *error = fresh_error(driver);
  coli_attachments_keep(&driver->attachments, NULL);
  coli_generator_close(&driver->generator);
  coli_history_close(driver->history, error);
  coli_engine_close(driver->engine);
  memset(&driver->generator, 0, sizeof driver->generator);
  driver->history = NULL;
  driver->engine = NULL;
  return coli_ok(error);
}

bool coli_driver_has_slot(ColiDriver *driver, int64_t slot) {
  return (slot >= 0 && slot < driver->generator.slots) || refuse(driver, "The engine has no such session.");
}

ColiDriverStats coli_driver_stats(const ColiDriver *driver) {
  const ColiEngine *engine = driver->engine;
  ColiReading now = coli_reading(engine);
  return (ColiDriverStats){.backend = engine->vulkan ? "vulkan" : "cpu",
                           .isa = coli_isa_name(engine->isa),
                           .threads = coli_pool_threads(engine->loader.pool),
                           .state_bytes = coli_session_memory(engine),
                           .passes = now.meter.passes,
                           .expert_hits = now.hits,
                           .expert_misses = now.misses,
                           .gpu_expert_hits = coli_gpu_hits(engine),
                           .bytes_read = now.bytes_read};
}

bool coli_driver_step(ColiDriver *driver) {
  if (!driver->engine) return false;
  if (coli_encode_next(&driver->generator)) return true;
  if (!coli_generator_step(&driver->generator)) return false;
  coli_history_repin(driver->history, driver->emitted);
  coli_history_keep_up(driver->history);
  return true;
}

static const char *split_header(const char *header, ColiFrame *frame) {
  if (snprintf(frame->header, sizeof frame->header, "%s", header) > COLI_HEADER_BYTES) return "length";
  char *rest;
  for (char *field = strtok_r(frame->header, " ", &rest); field; field = strtok_r(NULL, " ", &rest)) {
    if (frame->field_count == COLI_MAX_FIELDS) return "count of fields";
    frame->fields[frame->field_count++] = field;
  }
  return frame->field_count < 2 ? "count of fields" : NULL;
}

bool coli_driver_attach(ColiDriver *driver, const char *header, float *values, int64_t count) {
  ColiFrame frame = {.payload = (char *)values, .payload_bytes = count * (int64_t)sizeof *values};
  if (split_header(header, &frame)) return refuse(driver, "Bad MEDIA header.");
  coli_attach(&driver->attachments, driver->engine, &frame);
  return true;
}

static bool start_turn(ColiDriver *driver, int64_t slot, const char *header, const int32_t *prompt, int64_t count) {
  ColiTurn *turn = &driver->generator.turns[slot];
  ColiFrame frame = {0};
  ColiRequest request;
  const char *bad_field = split_header(header, &frame);
  if (!bad_field) bad_field = coli_request_parse(&frame, &request);
  if (bad_field) return coli_fail(fresh_error(driver), COLI_ERROR_FORMAT, "The request has a bad %s.", bad_field);
  if (turn->phase != COLI_TURN_IDLE) return refuse(driver, "The session is busy.");
  if (count + (request.max_tokens > 0) > driver->engine->context) return refuse(driver, "The context is full.");
  for (int64_t i = 0; i < count; i++) {
    if (prompt[i] >= driver->engine->sizes.vocabulary) return refuse(driver, "A token id is out of range.");
  }
  if (!coli_attachments_fit(&driver->attachments, &request, prompt, count))
    return refuse(driver, driver->attachments.fault.message);
  driver->news[slot].has_token = false;
  driver->news[slot].failure.kind = COLI_OK;
  if (request.max_tokens == 0 && count <= turn->session->length) return true; // it has read them all
  if (count == 0) return refuse(driver, "The prompt has no tokens.");
  request.stepped = true;
  coli_attachments_give(&driver->attachments, turn->session);
  coli_turn_start(turn, &request, prompt, count);
  return true;
}

bool coli_driver_start(ColiDriver *driver, int64_t slot, const char *header, const int32_t *prompt, int64_t count) {
  bool started = start_turn(driver, slot, header, prompt, count);
  coli_attachments_keep(&driver->attachments, NULL);
  return started;
}

int32_t coli_driver_next(ColiDriver *driver, int64_t slot) {
  ColiTurn *turn = &driver->generator.turns[slot];
  News *news = &driver->news[slot];
  if (turn->phase == COLI_TURN_WAITING) coli_turn_allow(&driver->generator, turn, false);
  if (news->has_token) {
    news->has_token = false;
    return news->token;
  }
  if (turn->phase != COLI_TURN_IDLE) return COLI_NEXT_PENDING;
  if (coli_ok(&news->failure)) return turn->length_limited ? COLI_NEXT_LIMIT : COLI_NEXT_STOP;
  refuse(driver, news->failure.message);
  return COLI_NEXT_FAILED;
}

void coli_driver_stop(ColiDriver *driver, int64_t slot) {
  ColiTurn *turn = &driver->generator.turns[slot];
  if (turn->phase != COLI_TURN_IDLE) coli_turn_finish(&driver->generator, turn);
}

static ColiSession *idle_session(ColiDriver *driver, int64_t slot) {
  coli_driver_stop(driver, slot);
  return driver->generator.turns[slot].session;
}

int64_t coli_driver_reachable(ColiDriver *driver, int64_t slot, int64_t length) {
  const ColiSession *session = idle_session(driver, slot);
  return length >= session->length ? length : coli_session_reachable(session, length);
}

bool coli_driver_truncate(ColiDriver *driver, int64_t slot, int64_t length) {
  ColiSession *session = idle_session(driver, slot);
  return length >= session->length || coli_session_truncate(session, length);
}

char *coli_driver_snapshot(ColiDriver *driver, int64_t slot, size_t spare, size_t *bytes) {
  const ColiSession *session = idle_session(driver, slot);
  *bytes = (size_t)coli_snapshot_bytes(session);
  char *snapshot = calloc(1, *bytes + spare);
  if (snapshot && coli_snapshot(session, snapshot, fresh_error(driver))) return snapshot;
  if (!snapshot) refuse(driver, "Out of memory for the snapshot.");
  free(snapshot);
  return NULL;
}

bool coli_driver_restore(ColiDriver *driver, int64_t slot, const void *snapshot, size_t bytes) {
  return coli_restore(idle_session(driver, slot), snapshot, (int64_t)bytes, fresh_error(driver));
}

const int32_t *coli_driver_tokens(const ColiDriver *driver, int64_t slot, int64_t *count) {
  const ColiSession *session = driver->generator.turns[slot].session;
  *count = session->length;
  return session->tokens;
}
