// Frames of the serve protocol (docs/protocol.md): a header line of fields and, for some verbs, a counted payload and
// a newline. A frame is read whole before anything judges it, so a refused one leaves the stream in step.
#pragma once

#include <stdio.h>

#include "runtime/base/util.h"

enum { COLI_HEADER_BYTES = 4096, COLI_MAX_FIELDS = 24 };

typedef struct {
  char header[COLI_HEADER_BYTES + 1];
  int field_count;
  const char *fields[COLI_MAX_FIELDS]; // the verb, the request's id, the rest
  char *payload;                       // `room` if it fits there, or else heap memory
  int64_t payload_bytes;
  char *room; // the reader's own, of `room_bytes`
  int64_t room_bytes;
  const char *fault; // why the frame can't be used, or NULL
} ColiFrame;

// Skips blank lines and unknown verbs. A payload past `max_payload` is read and dropped. False at the stream's end.
bool coli_frame_read(FILE *input, ColiFrame *frame, int64_t max_payload);
// Releases its payload.
void coli_frame_clear(ColiFrame *frame);
// Writes a header line and, unless `payload` is NULL, the payload and a newline. Flushes.
void coli_frame_write(FILE *output, const void *payload, int64_t bytes, const char *format, ...) COLI_PRINTF(4);

bool coli_parse_int(const char *text, int64_t min, int64_t max, int64_t *value);
bool coli_parse_float(const char *text, double min, double max, double *value);
// Decimal ids below `limit`, between spaces or commas. Stores up to `capacity`; answers how many there are, or -1.
int64_t coli_parse_ids(const char *text, int64_t bytes, int64_t limit, int32_t *ids, int64_t capacity);
// The same, from `lowest` up.
int64_t coli_parse_signed_ids(const char *text, int64_t bytes, int64_t lowest, int64_t limit, int32_t *ids,
                              int64_t capacity);
