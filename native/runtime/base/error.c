#include "runtime/base/error.h"

#include <stdarg.h>
#include <stdio.h>

bool coli_fail(ColiError *error, ColiErrorKind kind, const char *format, ...) {
  int none = COLI_OK;
  if (!atomic_compare_exchange_strong(&error->kind, &none, (int)kind)) return false;
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(error->message, sizeof error->message, format, arguments);
  va_end(arguments);
  // Names from a checkpoint end up here, and the message travels in a line of the serve protocol.
  for (char *c = error->message; *c; c++) {
    if ((unsigned char)*c < ' ') *c = '?';
  }
  return false;
}

const char *coli_error_kind_name(const ColiError *error) {
  static const char *const names[] = {"ok", "nomem", "io", "format", "unsupported"};
  return names[error->kind];
}
