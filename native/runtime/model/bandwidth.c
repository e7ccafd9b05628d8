#include "runtime/model/bandwidth.h"

#include <math.h>

#include "runtime/base/memory.h"
#include "runtime/base/os.h"
#include "runtime/base/pool.h"
#include "runtime/model/isa.h"

// Well past any cache. A core fetches fastest from several places at once, so a task reads that many streams.
enum { BYTES = 1 << 30, TASK_BYTES = 2 << 20, STREAMS = 8, LINE = 64, PASSES = 8 };

static void fill(const void *arena, int64_t task) {
  memset(((const ColiArena *)arena)->base + task * TASK_BYTES, 1, TASK_BYTES);
}

// One byte of a cache line brings all of it.
static void touch(const void *arena, int64_t task) {
  const volatile char *start = ((const ColiArena *)arena)->base + task * TASK_BYTES;
  for (int64_t at = 0; at < TASK_BYTES / STREAMS; at += LINE) {
    for (int64_t stream = 0; stream < STREAMS; stream++) (void)start[stream * (TASK_BYTES / STREAMS) + at];
  }
}

double coli_read_bandwidth(int threads, ColiError *error) {
  ColiArena arena = {0};
  ColiPool *pool = coli_pool_start(threads, error);
  double best = 0;
  coli_arena_reserve(&arena, BYTES);
  if (pool && coli_arena_commit(&arena, "measuring memory", error)) {
    coli_arena_take(&arena, BYTES);
    coli_parallel(pool, BYTES / TASK_BYTES, fill, &arena);
    for (int pass = 0; pass < PASSES; pass++) {
      double started = coli_os_seconds();
      coli_parallel(pool, BYTES / TASK_BYTES, touch, &arena);
      best = fmax(best, BYTES / (coli_os_seconds() - started));
    }
  }
  coli_arena_free(&arena);
  coli_pool_stop(pool);
  return best;
}

typedef int64_t PeakMacs(int64_t rounds);
COLI_PER_ISA(PeakMacs, coli_peak_macs);

// A task takes about 0.1 ms with vectors.
enum { PEAK_ROUNDS = 50000, PEAK_TASKS_A_THREAD = 200 };

static void multiply(const void *isa, int64_t task) {
  (void)task;
  coli_peak_macs_by_isa[*(const int *)isa](PEAK_ROUNDS);
}

double coli_multiply_add_peak(int isa, int threads, ColiError *error) {
  ColiPool *pool = coli_pool_start(threads, error);
  int64_t tasks = (int64_t)threads * PEAK_TASKS_A_THREAD;
  double macs = (double)tasks * PEAK_ROUNDS * (double)coli_peak_macs_by_isa[isa](1), best = 0;
  for (int pass = 0; pool && pass < PASSES; pass++) {
    double started = coli_os_seconds();
    coli_parallel(pool, tasks, multiply, &isa);
    best = fmax(best, macs / (coli_os_seconds() - started));
  }
  coli_pool_stop(pool);
  return best;
}
