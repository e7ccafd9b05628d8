// Errors return: a function that fails fills a ColiError and answers false or NULL. Only main exits.
#pragma once

#include <stdatomic.h>

#include "runtime/base/util.h"

typedef enum { COLI_OK, COLI_ERROR_NOMEM, COLI_ERROR_IO, COLI_ERROR_FORMAT, COLI_ERROR_UNSUPPORTED } ColiErrorKind;

typedef struct {
  atomic_int kind;
  char message[2048]; // one line: the file or field, the cause, the way out
} ColiError;

// Keeps the first failure, from any thread, so a run of steps needs one check at its end. Returns false.
bool coli_fail(ColiError *error, ColiErrorKind kind, const char *format, ...) COLI_PRINTF(3);
const char *coli_error_kind_name(const ColiError *error);

static inline bool coli_ok(const ColiError *error) { return error->kind == COLI_OK; }
