// Replacing a small file that other processes use too: replace.c, with posix_replace.c or windows_replace.c.
#pragma once

#include "runtime/base/os.h"

// The system releases it when its process ends, however that happens.
typedef struct {
  char *path;
  ColiHandle handle;
} ColiLock;

// Takes PATH.lock. It gives up after some seconds, since the holder may have been suspended.
bool coli_lock_take(ColiLock *lock, const char *path, ColiError *error);
// Only after it was taken.
void coli_lock_release(ColiLock *lock);
// Under the file's lock. The file is whole at any moment, and a kill leaves at most PATH.partial, which is used again.
bool coli_file_replace(const char *path, const void *data, int64_t bytes, ColiError *error);
// The folders that a file lies in. A failure shows when the file is written.
void coli_make_parents(const char *path);

// What replace.c asks of each system. Failures are in coli_last_failure().
typedef enum { COLI_LOCK_TAKEN, COLI_LOCK_BUSY, COLI_LOCK_FAILED } ColiLockTry;
ColiLockTry coli_os_try_lock(ColiLock *lock);
void coli_os_unlock(const ColiLock *lock);
// A new file, which is on the disk when this returns.
bool coli_os_write_new(const char *path, const void *data, int64_t bytes);
bool coli_os_rename_over(const char *from, const char *to);
bool coli_os_unlink(const char *path);
void coli_os_make_folder(const char *path);
void coli_os_pause(int milliseconds);
