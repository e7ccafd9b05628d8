// Everything that the runtime asks of the operating system. Paths are UTF-8.
#pragma once

#include <pthread.h>

#include "runtime/base/error.h"

// Zeroed pages, backed on first touch and by huge pages where the system offers them. NULL on failure.
void *coli_os_map(int64_t bytes);
void coli_os_unmap(void *memory, int64_t bytes);

double coli_os_seconds(void);
int64_t coli_os_peak_rss(void);
// Physical cores that this process may use, within its affinity mask and its container's quota.
int coli_os_cores(void);

typedef struct {
  char *path;
  int descriptor;
  int64_t size;
} ColiFile;

bool coli_file_exists(const char *path);
ColiFile *coli_file_open(const char *path, ColiError *error);
// Reads all `bytes` or fails. Several threads may read one file at once.
bool coli_file_read(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error);
// Tells the system that a range will be read soon.
void coli_file_advise(const ColiFile *file, int64_t offset, int64_t bytes);
void coli_file_close(ColiFile *file);
// Calls `visit` with each name in the folder, until it answers false.
bool coli_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                      ColiError *error);

typedef pthread_t ColiThread;
bool coli_thread_start(ColiThread *thread, void *(*body)(void *), void *argument, ColiError *error);
void coli_thread_join(ColiThread thread);
void coli_thread_yield(void);

// A lock with one condition.
typedef struct {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
} ColiMonitor;

void coli_monitor_init(ColiMonitor *monitor);
void coli_monitor_destroy(ColiMonitor *monitor);
void coli_monitor_enter(ColiMonitor *monitor);
void coli_monitor_leave(ColiMonitor *monitor);
void coli_monitor_wait(ColiMonitor *monitor);
void coli_monitor_notify(ColiMonitor *monitor);
