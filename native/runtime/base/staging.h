// Memory that bytes pass through on their way from a file. It is on the stack, so that streaming an expert allocates
// nothing, unless it is too large for that.
#pragma once

#include <stdlib.h>

#include "runtime/base/memory.h"

// A thread holds at most two at once, and a direct read's blocks, within COLI_STACK_BYTES.
enum { COLI_STAGING_BYTES = 1 << 20 };

static inline void coli_staging_free(char **heap) { free(*heap); }

// Declares `name`, which is not zeroed and lasts until the end of the block. It is NULL without memory.
#define COLI_STAGING(name, bytes, error)                                                                               \
  const int64_t name##_bytes = coli_max(bytes, 1);                                                                     \
  const bool name##_fits = name##_bytes <= COLI_STAGING_BYTES;                                                         \
  _Alignas(16) char name##_stack[name##_fits ? name##_bytes : 1];                                                      \
  __attribute__((cleanup(coli_staging_free))) char *name##_heap =                                                      \
      name##_fits ? NULL : coli_allocate(name##_bytes, 1, error);                                                      \
  char *name = name##_fits ? name##_stack : name##_heap
