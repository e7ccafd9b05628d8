#include "runtime/base/pool.h"

#include <stdlib.h>

#include "runtime/base/memory.h"
#include "runtime/base/os.h"

// A waiting thread spins for some microseconds, then yields, since it may be keeping the thread that it waits for off
// the core. A worker that stays idle sleeps.
enum { SPINS = 512, YIELDS = 4096 };

// A job ends when its tasks are done, not when every worker has checked in: a descheduled idle worker delays nobody.
struct ColiPool {
  ColiTask *run; // the job, readable by a thread that holds a task
  const void *job;
  int64_t tasks;
  int64_t shares; // a claim takes one of so many of what is left
  _Atomic int64_t unclaimed;
  char gap[128]; // the two counters are spun on by different threads
  _Atomic int64_t unfinished;
  char next_gap[128];
  atomic_int sleepers;
  atomic_bool stopping, resting;
  ColiMonitor monitor;
  int worker_count;
  ColiThread workers[COLI_MAX_THREADS];
};

static void back_off(int attempts) {
  if (attempts >= SPINS) {
    coli_thread_yield();
    return;
  }
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

// Neighbouring tasks read neighbouring memory, so a thread claims a run of them. Runs shrink as the job does, and the
// threads end together.
static bool run_unclaimed(ColiPool *pool) {
  int64_t done = 0;
  for (int64_t left = pool->unclaimed; left > 0;) {
    int64_t count = coli_ceil_div(left, pool->shares);
    if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - count)) continue;
    for (int64_t i = 0; i < count; i++) pool->run(pool->job, pool->tasks - left + i);
    done += count;
    left = pool->unclaimed;
  }
  if (done) pool->unfinished -= done;
  return done;
}

static void sleep_until_work(ColiPool *pool) {
  coli_monitor_enter(&pool->monitor);
  pool->sleepers++;
  if (pool->unclaimed == 0 && !pool->stopping) coli_monitor_wait(&pool->monitor);
  pool->sleepers--;
  coli_monitor_leave(&pool->monitor);
}

static void wake_sleepers(ColiPool *pool) {
  if (pool->sleepers == 0) return;
  coli_monitor_enter(&pool->monitor);
  coli_monitor_notify(&pool->monitor);
  coli_monitor_leave(&pool->monitor);
}

static void *work(void *argument) {
  ColiPool *pool = argument;
  for (int idle = 0; !pool->stopping;) {
    if (run_unclaimed(pool)) {
      idle = 0;
    } else if (idle < SPINS + YIELDS && !pool->resting) {
      back_off(idle++);
    } else {
      sleep_until_work(pool);
      idle = 0;
    }
  }
  return NULL;
}

ColiPool *coli_pool_start(int threads, ColiError *error) {
  ColiPool *pool = coli_allocate(1, sizeof *pool, error);
  if (!pool) return NULL;
  coli_monitor_init(&pool->monitor);
  pool->shares = 2 * coli_max(threads, 1);
  for (; pool->worker_count < coli_min(threads, COLI_MAX_THREADS) - 1; pool->worker_count++) {
    if (!coli_thread_start(&pool->workers[pool->worker_count], work, pool, error)) {
      coli_pool_stop(pool);
      return NULL;
    }
  }
  return pool;
}

void coli_pool_stop(ColiPool *pool) {
  if (!pool) return;
  pool->stopping = true;
  wake_sleepers(pool);
  for (int i = 0; i < pool->worker_count; i++) coli_thread_join(pool->workers[i]);
  coli_monitor_destroy(&pool->monitor);
  free(pool);
}

int coli_pool_threads(const ColiPool *pool) { return pool->worker_count + 1; }

void coli_pool_rest(ColiPool *pool) { pool->resting = true; }

void coli_parallel(ColiPool *pool, int64_t tasks, ColiTask *run, const void *job) {
  if (tasks <= 1 || !pool || pool->worker_count == 0) {
    for (int64_t task = 0; task < tasks; task++) run(job, task);
    return;
  }
  if (pool->resting) pool->resting = false;
  pool->run = run;
  pool->job = job;
  pool->tasks = tasks;
  pool->unfinished = tasks;
  pool->unclaimed = tasks;
  wake_sleepers(pool);
  run_unclaimed(pool);
  for (int attempts = 0; pool->unfinished > 0; attempts += attempts < SPINS) back_off(attempts);
}
