#include "runtime/serve/codec.h"

#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>

// The fields that count a verb's payload; 0 for none. SUBMIT's second is Colibrì's optional extension.
static const struct {
  const char *name;
  int length_field, extension_field;
} verbs[] = {{"SUBMIT", 3, 7}, {"RESTORE", 3, 0}, {"ALLOW", 2, 0},  {"FORCE", 2, 0}, {"MASK", 2, 0},
             {"IMAGE", 2, 0},  {"MEDIA", 2, 0},   {"DECIDE", 3, 0}, {"SAVE", 0, 0},  {"REACH", 0, 0},
             {"STOP", 0, 0},   {"CANCEL", 0, 0},  {"OFFER", 2, 0}};

bool coli_parse_int(const char *text, int64_t min, int64_t max, int64_t *value) {
  char *end;
  errno = 0;
  long long parsed = strtoll(text, &end, 10);
  if (errno || end == text || *end || parsed < min || parsed > max) return false;
  *value = parsed;
  return true;
}

bool coli_parse_float(const char *text, double min, double max, double *value) {
  char *end;
  *value = strtod(text, &end);
  return end != text && !*end && *value >= min && *value <= max;
}

int64_t coli_parse_signed_ids(const char *text, int64_t bytes, int64_t lowest, int64_t limit, int32_t *ids,
                              int64_t capacity) {
  int64_t count = 0, digits = -1, sign = 1;
  for (int64_t at = 0; at <= bytes; at++) {
    char c = at < bytes ? text[at] : ' ';
    if (c >= '0' && c <= '9') {
      digits = coli_max(digits, 0) * 10 + (c - '0');
      if (sign * digits >= limit || sign * digits < lowest) return -1;
    } else if (c == '-' && lowest < 0 && digits < 0 && sign > 0) {
      sign = -1;
    } else if (!c || !strchr(" \t\r\n,", c) || (digits < 0 && sign < 0)) {
      return -1;
    } else if (digits >= 0) {
      if (count < capacity) ids[count] = (int32_t)(sign * digits);
      count++;
      digits = -1;
      sign = 1;
    }
  }
  return count;
}

int64_t coli_parse_ids(const char *text, int64_t bytes, int64_t limit, int32_t *ids, int64_t capacity) {
  return coli_parse_signed_ids(text, bytes, 0, limit, ids, capacity);
}

static bool read_header(FILE *input, ColiFrame *frame) {
  int length = 0;
  frame->fault = NULL;
  for (int c; (c = getc(input)) != '\n';) {
    if (c == EOF) return false;
    if (length == COLI_HEADER_BYTES) {
      frame->fault = "BAD_REQUEST The header is longer than 4096 bytes.";
    } else {
      frame->header[length++] = c == ' ' || c == '\t' || c == '\r' ? '\0' : c < ' ' ? '?' : (char)c;
    }
  }
  frame->header[length] = '\0';
  frame->field_count = 0;
  for (char *at = frame->header; at < frame->header + length; at += strlen(at) + 1) {
    if (*at && frame->field_count == COLI_MAX_FIELDS) frame->fault = "BAD_REQUEST The header has too many fields.";
    if (*at && frame->field_count < COLI_MAX_FIELDS) frame->fields[frame->field_count++] = at;
  }
  return true;
}

static bool length_in(const ColiFrame *frame, int field, int64_t *bytes) {
  return field < frame->field_count && coli_parse_int(frame->fields[field], 0, COLI_SIZE_MAX, bytes);
}

static bool discard(FILE *input, int64_t bytes) {
  for (char buffer[4096]; bytes > 0; bytes -= (int64_t)sizeof buffer) {
    if (fread(buffer, (size_t)coli_min(bytes, sizeof buffer), 1, input) != 1) return false;
  }
  return true;
}

static bool read_payload(FILE *input, ColiFrame *frame, int64_t extension, int64_t max_payload) {
  int64_t bytes = frame->payload_bytes;
  frame->payload = bytes <= frame->room_bytes ? frame->room : bytes <= max_payload ? malloc((size_t)bytes) : NULL;
  if (!frame->payload) frame->fault = "BAD_REQUEST The payload is too large.";
  if (extension) frame->fault = "BAD_REQUEST This engine takes no extension bytes.";
  if (frame->payload ? fread(frame->payload, 1, (size_t)bytes, input) != (size_t)bytes : !discard(input, bytes))
    return false;
  if (!discard(input, extension)) return false;
  int c = getc(input);
  if (c != '\n') frame->fault = "BAD_FRAME The payload is not followed by a newline.";
  while (c != '\n' && c != EOF) c = getc(input);
  return c != EOF;
}

void coli_frame_clear(ColiFrame *frame) {
  if (frame->payload != frame->room) free(frame->payload);
  frame->payload = NULL;
}

bool coli_frame_read(FILE *input, ColiFrame *frame, int64_t max_payload) {
  frame->payload = NULL;
  frame->payload_bytes = 0;
  while (read_header(input, frame)) {
    for (int64_t i = 0; frame->field_count > 0 && i < COLI_COUNT(verbs); i++) {
      if (strcmp(frame->fields[0], verbs[i].name) != 0) continue;
      if (!verbs[i].length_field) return true;
      if (!length_in(frame, verbs[i].length_field, &frame->payload_bytes)) {
        frame->fault = "BAD_REQUEST The header gives no payload length.";
        return true;
      }
      int64_t extension = 0;
      if (verbs[i].extension_field) length_in(frame, verbs[i].extension_field, &extension);
      if (read_payload(input, frame, extension, max_payload)) return true;
      coli_frame_clear(frame);
      return false;
    }
  }
  return false;
}

void coli_frame_write(FILE *output, const void *payload, int64_t bytes, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vfprintf(output, format, arguments);
  va_end(arguments);
  putc('\n', output);
  if (payload) {
    fwrite(payload, 1, (size_t)bytes, output);
    putc('\n', output);
  }
  fflush(output);
}
