// What the binding asks of the runtime, in terms that C++ can read. One thread makes all calls on a driver.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct ColiDriver ColiDriver;
typedef struct ColiDriverThread ColiDriverThread;

// A thread with the stack that kernels need. NULL on failure.
ColiDriverThread *coli_driver_spawn(void *(*body)(void *), void *argument);
void coli_driver_join(ColiDriverThread *thread);

// NULL on failure.
ColiDriver *coli_driver_new(void);
void coli_driver_free(ColiDriver *driver);
// Why the last call that failed did so.
const char *coli_driver_error(const ColiDriver *driver);

// `words` are the flags of `ENGINE serve` and a NULL. They and `isa` last until the driver is unloaded.
bool coli_driver_load(ColiDriver *driver, char **words, const char *isa);
// It fails only if the history's export does.
bool coli_driver_unload(ColiDriver *driver);
// The calls below need a loaded model, and a slot that it has.
bool coli_driver_has_slot(ColiDriver *driver, int64_t slot);

typedef struct {
  const char *backend, *isa;
  int64_t threads, state_bytes, passes, expert_hits, expert_misses, gpu_expert_hits, bytes_read;
} ColiDriverStats;

ColiDriverStats coli_driver_stats(const ColiDriver *driver);

// Runs a tower or one forward pass, if a turn has something to read, and answers whether one had. It needs no model.
bool coli_driver_step(ColiDriver *driver);

// `header` is that of a MEDIA frame. The next start takes the item, or reports its fault.
bool coli_driver_attach(ColiDriver *driver, const char *header, float *values, int64_t count);
// `header` is that of a SUBMIT frame. The turn samples only when it is asked for its next token.
bool coli_driver_start(ColiDriver *driver, int64_t slot, const char *header, const int32_t *prompt, int64_t count);
enum { COLI_NEXT_STOP = -1, COLI_NEXT_LIMIT = -2, COLI_NEXT_FAILED = -3, COLI_NEXT_PENDING = -4 };
// A token, or one of those.
int32_t coli_driver_next(ColiDriver *driver, int64_t slot);
void coli_driver_stop(ColiDriver *driver, int64_t slot);

// These four stop the slot's turn. Its caller may hold more tokens than it has read, so a longer length is in reach.
int64_t coli_driver_reachable(ColiDriver *driver, int64_t slot, int64_t length);
bool coli_driver_truncate(ColiDriver *driver, int64_t slot, int64_t length);
// Heap memory, with `spare` zeros after the snapshot's `bytes`. NULL on failure.
char *coli_driver_snapshot(ColiDriver *driver, int64_t slot, size_t spare, size_t *bytes);
bool coli_driver_restore(ColiDriver *driver, int64_t slot, const void *snapshot, size_t bytes);
// Those that the slot has read.
const int32_t *coli_driver_tokens(const ColiDriver *driver, int64_t slot, int64_t *count);
