// What turns say, as frames of the serve protocol.
#pragma once

#include "runtime/history/history.h"
#include "runtime/serve/codec.h"
#include "runtime/serve/telemetry.h"

typedef struct {
  ColiEngine *engine;
  ColiHistory *history;
  ColiTelemetry telemetry;
  FILE *output;
  int64_t emitted; // by all turns
} ColiReporter;

#define COLI_REPLY(reporter, ...) coli_frame_write((reporter)->output, NULL, 0, __VA_ARGS__)

void coli_report_payload(ColiReporter *reporter, const char *verb, const char *id, const void *payload, int64_t bytes);
ColiListener coli_reporter_listener(ColiReporter *reporter);
