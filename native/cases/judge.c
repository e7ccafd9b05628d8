// Compares what a pass left in its buffers.
#include <stdarg.h>

#include "cases/trial.h"
#include "runtime/base/half.h"

// Keeps the first problem.
static COLI_PRINTF(2) void fail(Verdict *verdict, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  if (!*verdict->problem) vsnprintf(verdict->problem, sizeof verdict->problem, format, arguments);
  va_end(arguments);
}

static bool is_output(const Buffer *buffer) { return buffer->kind > BUFFER_INPUT; }

static bool is_integer(const Buffer *buffer, int64_t at) {
  return buffer->kind == BUFFER_INTEGERS || (buffer->kind == BUFFER_ROUTES && at % 2 == 0);
}

// Of `values`, which are laid out like the buffer; without them, of its reference.
static double value_at(const Buffer *buffer, const void *values, int64_t at) {
  if (!values) return buffer->reference[at];
  if (is_integer(buffer, at)) return ((const int32_t *)values)[at];
  return buffer->kind == BUFFER_HALVES ? coli_from_f16(((const uint16_t *)values)[at]) : ((const float *)values)[at];
}

static void compare(Verdict *verdict, const Buffer *buffer, const void *expected) {
  int64_t count = buffer->bytes / (buffer->kind == BUFFER_HALVES ? 2 : 4);
  double largest = 1e-30;
  for (int64_t at = 0; at < count; at++) {
    double size = fabs(value_at(buffer, expected, at));
    if (!is_integer(buffer, at) && isfinite(size) && size > largest) largest = size;
  }
  for (int64_t at = 0; at < count; at++) {
    double got = value_at(buffer, buffer->data, at), wanted = value_at(buffer, expected, at);
    double error = got == wanted ? 0 : is_integer(buffer, at) ? INFINITY : fabs(got - wanted) / largest;
    if (isfinite(error) && error > verdict->error) verdict->error = error;
    if (!(error <= trial.tolerance)) {
      fail(verdict, "value %lld of an output of %lld is %.9g, but %s gives %.9g", (long long)at, (long long)count, got,
           expected ? "portable" : "the reference", wanted);
    }
  }
}

static void check_bounds(Verdict *verdict, const Buffer *buffer) {
  for (int64_t at = 0; at < GUARD_BYTES; at++) {
    if ((uint8_t)buffer->data[buffer->bytes + at] != 0xa5)
      fail(verdict, "it writes past the end of a buffer of %lld bytes", (long long)buffer->bytes);
  }
  if (buffer->kind == BUFFER_INPUT && memcmp(buffer->data, buffer->initial, (size_t)buffer->bytes) != 0)
    fail(verdict, "it changes an input");
}

void judge_results(Verdict *verdict, bool is_portable) {
  bool wrote = false;
  for (Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++) {
    check_bounds(verdict, buffer);
    if (!is_output(buffer)) continue;
    wrote = wrote || buffer->reference || memcmp(buffer->data, buffer->initial, (size_t)buffer->bytes) != 0;
    buffer->one_thread = trial_copy(buffer->one_thread, buffer);
    if (is_portable) buffer->portable = trial_copy(buffer->portable, buffer);
    // Against itself, portable fails only on a NaN.
    compare(verdict, buffer, buffer->portable);
    if (buffer->reference) compare(verdict, buffer, NULL);
  }
  if (!wrote) fail(verdict, "it changes no output, so the row compares nothing");
}

void judge_threads(Verdict *verdict, int threads) {
  for (const Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++) {
    check_bounds(verdict, buffer);
    if (is_output(buffer) && memcmp(buffer->data, buffer->one_thread, (size_t)buffer->bytes) != 0)
      fail(verdict, "%d threads give other bits than one", threads);
  }
}
