#pragma once

#include "runtime/base/error.h"

// Zeroed heap memory, released with free().
void *coli_allocate(int64_t count, size_t size, ColiError *error);
char *coli_format(ColiError *error, const char *format, ...) COLI_PRINTF(2);

// A growable array of one type.
#define COLI_ARRAY(Type)                                                                                               \
  struct {                                                                                                             \
    Type *items;                                                                                                       \
    int64_t count, capacity;                                                                                           \
  }
// Appends a zeroed item and answers its address, which the next push may move; NULL without memory.
#define COLI_PUSH(array, error)                                                                                        \
  (coli_array_grow(&(array)->items, (array)->count, &(array)->capacity, sizeof *(array)->items, error)                 \
       ? &(array)->items[(array)->count++]                                                                             \
       : NULL)
bool coli_array_grow(void *items, int64_t count, int64_t *capacity, size_t size, ColiError *error);

// Buffers that live and die together, in one mapping so that they share huge pages. Reserve each, commit, then take
// the same sizes. Buffers start zeroed, on a cache line; under AddressSanitizer a poisoned gap follows each.
typedef struct {
  char *base;
  int64_t size, used;
} ColiArena;

void coli_arena_reserve(ColiArena *arena, int64_t bytes);
bool coli_arena_commit(ColiArena *arena, const char *purpose, ColiError *error);
void *coli_arena_take(ColiArena *arena, int64_t bytes);
// Its buffers end, and others that fit may be taken. They are not zeroed.
void coli_arena_rewind(ColiArena *arena);
void coli_arena_free(ColiArena *arena);
