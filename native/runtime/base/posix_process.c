#ifndef _WIN32
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "runtime/base/os.h"

void *coli_os_map(int64_t bytes) {
  void *memory = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return NULL;
#ifdef MADV_HUGEPAGE
  madvise(memory, (size_t)bytes, MADV_HUGEPAGE);
#endif
  return memory;
}

void coli_os_unmap(void *memory, int64_t bytes) { munmap(memory, (size_t)bytes); }

double coli_os_seconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int64_t coli_os_peak_rss(void) {
#ifdef __linux__
  // getrusage would also count the launcher's memory at the time it forked.
  FILE *status = fopen("/proc/self/status", "r");
  if (!status) return 0;
  long long kib = 0;
  for (char line[256]; fgets(line, sizeof line, status);) sscanf(line, "VmHWM: %lld", &kib);
  fclose(status);
  return kib * 1024;
#else
  struct rusage usage;
  return getrusage(RUSAGE_SELF, &usage) == 0 ? usage.ru_maxrss : 0;
#endif
}

bool coli_thread_start(ColiThread *thread, void *(*body)(void *), void *argument, ColiError *error) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, COLI_STACK_BYTES);
  int failure = pthread_create(thread, &attributes, body, argument);
  pthread_attr_destroy(&attributes);
  return !failure ||
         coli_fail(error, COLI_ERROR_NOMEM, "Cannot start a thread: %s. Lower --threads.", strerror(failure));
}

void coli_thread_join(ColiThread thread) { pthread_join(thread, NULL); }
void coli_thread_yield(void) { sched_yield(); }

void coli_monitor_init(ColiMonitor *monitor) {
  pthread_mutex_init(&monitor->mutex, NULL);
  pthread_cond_init(&monitor->changed, NULL);
}

void coli_monitor_destroy(ColiMonitor *monitor) {
  pthread_cond_destroy(&monitor->changed);
  pthread_mutex_destroy(&monitor->mutex);
}

void coli_monitor_enter(ColiMonitor *monitor) { pthread_mutex_lock(&monitor->mutex); }
void coli_monitor_leave(ColiMonitor *monitor) { pthread_mutex_unlock(&monitor->mutex); }
void coli_monitor_wait(ColiMonitor *monitor) { pthread_cond_wait(&monitor->changed, &monitor->mutex); }
void coli_monitor_notify(ColiMonitor *monitor) { pthread_cond_broadcast(&monitor->changed); }
#endif
