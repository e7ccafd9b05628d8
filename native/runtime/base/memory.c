#include "runtime/base/memory.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "runtime/base/os.h"

#ifdef COLI_SANITIZE
#include <sanitizer/asan_interface.h>
enum { GAP = 64 };
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
enum { GAP = 0 };
#endif

static void *out_of_memory(ColiError *error, int64_t bytes, const char *purpose) {
  coli_fail(error, COLI_ERROR_NOMEM, "Out of memory: %.3g GB for %s. Lower --ctx, --chunk or --cap, or use --quant.",
            (double)bytes / 1e9, purpose);
  return NULL;
}

void *coli_allocate(int64_t count, size_t size, ColiError *error) {
  int64_t bytes = coli_size_mul(coli_max(count, 1), (int64_t)size);
  void *memory = bytes < COLI_SIZE_MAX ? calloc(1, (size_t)bytes) : NULL;
  return memory ? memory : out_of_memory(error, bytes, "a table");
}

char *coli_format(ColiError *error, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  char *text = coli_allocate(length + 1, 1, error);
  if (!text) return NULL;
  va_start(arguments, format);
  vsnprintf(text, (size_t)length + 1, format, arguments);
  va_end(arguments);
  return text;
}

bool coli_array_grow(void *items, int64_t count, int64_t *capacity, size_t size, ColiError *error) {
  char *memory;
  memcpy(&memory, items, sizeof memory);
  if (count == *capacity) {
    int64_t larger = coli_max(16, 2 * count);
    memory = realloc(memory, (size_t)larger * size);
    if (!memory) return out_of_memory(error, larger * (int64_t)size, "a table");
    memcpy(items, &memory, sizeof memory);
    *capacity = larger;
  }
  memset(memory + (size_t)count * size, 0, size);
  return true;
}

static int64_t footprint(int64_t bytes) { return coli_round_up(bytes, 64) + GAP; }

void coli_arena_reserve(ColiArena *arena, int64_t bytes) { arena->size = coli_size_add(arena->size, footprint(bytes)); }

bool coli_arena_commit(ColiArena *arena, const char *purpose, ColiError *error) {
  arena->size = coli_max(arena->size, 64);
  arena->base = coli_os_map(arena->size);
  if (!arena->base) return out_of_memory(error, arena->size, purpose);
  ASAN_POISON_MEMORY_REGION(arena->base, (size_t)arena->size);
  return true;
}

void *coli_arena_take(ColiArena *arena, int64_t bytes) {
  char *buffer = arena->base + arena->used;
  arena->used += footprint(bytes);
  ASAN_UNPOISON_MEMORY_REGION(buffer, (size_t)bytes);
  return buffer;
}

void coli_arena_rewind(ColiArena *arena) {
  ASAN_POISON_MEMORY_REGION(arena->base, (size_t)arena->used);
  arena->used = 0;
}

void coli_arena_free(ColiArena *arena) {
  if (arena->base) {
    ASAN_UNPOISON_MEMORY_REGION(arena->base, (size_t)arena->size);
    coli_os_unmap(arena->base, arena->size);
  }
  *arena = (ColiArena){0};
}
