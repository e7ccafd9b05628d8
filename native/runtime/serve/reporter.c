#include "runtime/serve/reporter.h"

void coli_report_payload(ColiReporter *reporter, const char *verb, const char *id, const void *payload, int64_t bytes) {
  coli_frame_write(reporter->output, payload, bytes, "%s %s %lld", verb, id, (long long)bytes);
}

static void on_logits(void *context, const ColiTurn *turn, const float *logits) {
  ColiReporter *reporter = context;
  coli_report_payload(reporter, "LOGITS", turn->request.id, logits,
                      reporter->engine->sizes.logits * (int64_t)sizeof *logits);
}

static void on_guess(void *context, const ColiTurn *turn, int64_t step, int32_t token, const float *logits) {
  ColiReporter *reporter = context;
  int64_t bytes = reporter->engine->sizes.logits * (int64_t)sizeof *logits;
  coli_frame_write(reporter->output, logits, bytes, "GUESS %s %lld %lld %lld %d", turn->request.id, (long long)bytes,
                   (long long)turn->length, (long long)step, token);
}

static void send_trace(ColiReporter *reporter, const char *id, const ColiTrace *trace, const char *side,
                       const float *values) {
  int64_t bytes = trace->rows * trace->width * (int64_t)sizeof *values;
  coli_frame_write(reporter->output, values, bytes, "TRACE %s %lld %lld %s %s %s %lld %lld", id, (long long)bytes,
                   (long long)trace->layer, trace->point, side, trace->block, (long long)trace->position,
                   (long long)trace->width);
}

static void on_trace(void *reporter, const ColiTurn *turn, const ColiTrace *trace) {
  if (trace->input) send_trace(reporter, turn->request.id, trace, "input", trace->input);
  send_trace(reporter, turn->request.id, trace, "output", trace->output);
}

// `place` is the fields between the payload's length and the numbers.
static void send_scored(ColiReporter *reporter, const char *verb, const ColiTurn *turn, const char *place,
                        int32_t token) {
  const ColiLogprobs *logprobs = &turn->logprobs;
  char text[16];
  int bytes = snprintf(text, sizeof text, "%d", token);
  fprintf(reporter->output, "%s %s %d%s %.6f %lld", verb, turn->request.id, bytes, place, logprobs->logprob,
          (long long)logprobs->count);
  for (int64_t i = 0; i < logprobs->count; i++)
    fprintf(reporter->output, " %d %.6f", logprobs->top[i].token, logprobs->top[i].score);
  COLI_REPLY(reporter, "\n%s", text);
}

static void on_token(void *context, const ColiTurn *turn, int32_t token) {
  ColiReporter *reporter = context;
  char text[16];
  reporter->emitted++;
  if (turn->request.wants_logprobs) {
    send_scored(reporter, "DATA", turn, "", token);
  } else {
    coli_report_payload(reporter, "DATA", turn->request.id, text, snprintf(text, sizeof text, "%d", token));
  }
}

static void on_echo(void *reporter, const ColiTurn *turn, int64_t position) {
  char place[24];
  snprintf(place, sizeof place, " %lld", (long long)position);
  send_scored(reporter, "ECHO", turn, place, turn->tokens[position]);
}

static void on_waiting(void *reporter, const ColiTurn *turn) {
  COLI_REPLY((ColiReporter *)reporter, "WAIT %s", turn->request.id);
}

static void on_passed(void *context, bool wants_routes) {
  ColiReporter *reporter = context;
  coli_telemetry_pass(&reporter->telemetry, wants_routes);
}

// Whoever hears that a turn has ended can count on its routes being on disk.
static void learn(ColiReporter *reporter) {
  if (coli_history_end_turn(reporter->history)) coli_telemetry_resync(&reporter->telemetry);
}

static void on_failed(void *context, const ColiTurn *turn, const char *reason) {
  ColiReporter *reporter = context;
  learn(reporter);
  COLI_REPLY(reporter, "ERROR %s %s", turn->request.id, reason);
  coli_meter_lap(&reporter->engine->meter, COLI_PHASE_OTHER);
}

static void on_done(void *context, const ColiTurn *turn) {
  ColiReporter *reporter = context;
  learn(reporter);
  coli_telemetry_done(&reporter->telemetry, turn);
  coli_meter_lap(&reporter->engine->meter, COLI_PHASE_OTHER);
}

ColiListener coli_reporter_listener(ColiReporter *reporter) {
  return (ColiListener){reporter,  on_logits, on_token,  on_waiting, on_done,
                        on_failed, on_trace,  on_passed, on_echo,    on_guess};
}
