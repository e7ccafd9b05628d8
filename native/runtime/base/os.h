// Everything that the runtime asks of the operating system: file.c, with posix_*.c or windows_*.c. Paths are UTF-8.
#pragma once

#include <stdio.h>

#include "runtime/base/error.h"

// Zeroed pages, backed on first touch and by huge pages where the system offers them. NULL on failure.
void *coli_os_map(int64_t bytes);
void coli_os_unmap(void *memory, int64_t bytes);

double coli_os_seconds(void);
int64_t coli_os_peak_rss(void);
// Physical cores that this process may use, within its affinity mask and its container's quota. Efficiency cores count
// only if it may use no others.
int coli_os_cores(void);
// Spreads the pages that this thread and its later threads touch over the NUMA nodes. NULL, or why it can't.
const char *coli_os_interleave(void);

// A descriptor, or a HANDLE on Windows.
typedef intptr_t ColiHandle;

typedef struct ColiCopy ColiCopy;

typedef struct {
  char *path;
  ColiHandle buffered, direct;
  int64_t size;
  ColiCopy *copies; // see copies.h
  int copy_count;
} ColiFile;

// Lets the process open as many files as it may, and answers how many that is.
int64_t coli_os_raise_file_limit(void);

bool coli_file_exists(const char *path);
ColiFile *coli_file_open(const char *path, ColiError *error);
// Reads all `bytes` or fails. Several threads may read one file at once.
bool coli_file_read(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error);
// Tells the system that a range will be read soon. Windows takes no such hint, nor does a file with mirrors.
void coli_file_advise(const ColiFile *file, int64_t offset, int64_t bytes);
void coli_file_close(ColiFile *file);

// Direct reads pass the page cache by. The disk moves whole blocks, to memory that is aligned likewise.
enum { COLI_DIRECT_BLOCK = 4096 };
typedef enum { COLI_READ_FAILED, COLI_READ_BUFFERED, COLI_READ_DIRECT } ColiRead;

// Prepares for direct reads, before threads share the file. It stays buffered if its file system refuses.
void coli_file_allow_direct(ColiFile *file);
bool coli_file_is_direct(const ColiFile *file);
// Like coli_file_read, for any range and destination, and says how it read: buffered, unless direct reads are allowed
// and work. If `into` and `offset` are equal modulo COLI_DIRECT_BLOCK, the whole blocks land there without a copy.
ColiRead coli_file_read_direct(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error);

// A new file to write bytes to. NULL, with errno set, if it exists or can't be made.
FILE *coli_file_create(const char *path);
// Calls `visit` with each name in the folder, until it answers false.
bool coli_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                      ColiError *error);

#ifdef _WIN32
typedef struct {
  void *handle, *(*body)(void *), *argument;
} ColiThread;

typedef struct {
  void *lock, *changed; // an SRWLOCK and a CONDITION_VARIABLE
} ColiMonitor;

// Makes the standard streams binary, and answers the arguments in UTF-8. They last as long as the process.
char **coli_os_start(int count, wchar_t **words);
#else
#include <pthread.h>

typedef pthread_t ColiThread;

typedef struct {
  pthread_mutex_t mutex;
  pthread_cond_t changed;
} ColiMonitor;
#endif

// Kernels keep their tiles on the stack.
enum { COLI_STACK_BYTES = 4 << 20 };

// `thread` stays where it is until it is joined.
bool coli_thread_start(ColiThread *thread, void *(*body)(void *), void *argument, ColiError *error);
void coli_thread_join(ColiThread thread);
void coli_thread_yield(void);

// A monitor is a lock with one condition.
void coli_monitor_init(ColiMonitor *monitor);
void coli_monitor_destroy(ColiMonitor *monitor);
void coli_monitor_enter(ColiMonitor *monitor);
void coli_monitor_leave(ColiMonitor *monitor);
void coli_monitor_wait(ColiMonitor *monitor);
void coli_monitor_notify(ColiMonitor *monitor);
