// What an engine says of itself, in Colibrì's encodings (docs/protocol.md). Its maps have a row for each layer of
// experts. Their lines have no limit of length, and go straight to the stream.
#pragma once

#include <stdio.h>

#include "runtime/base/hardware.h"
#include "runtime/serve/generator.h"

typedef struct {
  const ColiEngine *engine;
  FILE *output;
  ColiProcessor processor;
  int64_t rows, columns;
  uint64_t *usage; // [rows][columns], the store's after the last pass
  uint8_t *hits;   // a bit for each expert that was routed to since the last HITS
} ColiTelemetry;

// Close it after a failure too.
bool coli_telemetry_open(ColiTelemetry *telemetry, const ColiEngine *engine, FILE *output, ColiError *error);
void coli_telemetry_close(ColiTelemetry *telemetry);
// After each pass: notes the experts that it was routed to, and sends them as HITL if asked.
void coli_telemetry_pass(ColiTelemetry *telemetry, bool send);
// After the store's counts have changed for another reason.
void coli_telemetry_resync(ColiTelemetry *telemetry);
// STAT, HWINFO, TIERS and EMAP.
void coli_telemetry_greet(const ColiTelemetry *telemetry);
// HWINFO, TIERS, EMAP, HITS, PROF and the turn's DONE.
void coli_telemetry_done(ColiTelemetry *telemetry, const ColiTurn *turn);
