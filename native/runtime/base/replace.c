#include "runtime/base/replace.h"

#include <stdlib.h>

#include "runtime/base/handle.h"
#include "runtime/base/memory.h"

enum { PATIENCE_SECONDS = 5 };

static bool cannot_write(const char *path, const char *cause, ColiError *error) {
  return coli_fail(error, COLI_ERROR_IO, "Cannot write %s: %s.", path, cause);
}

bool coli_lock_take(ColiLock *lock, const char *path, ColiError *error) {
  if (!(lock->path = coli_format(error, "%s.lock", path))) return false;
  ColiLockTry result;
  double deadline = coli_os_seconds() + PATIENCE_SECONDS;
  while ((result = coli_os_try_lock(lock)) == COLI_LOCK_BUSY && coli_os_seconds() < deadline) coli_os_pause(2);
  if (result == COLI_LOCK_TAKEN) return true;
  cannot_write(path, result == COLI_LOCK_BUSY ? "another process keeps it locked" : coli_last_failure().text, error);
  free(lock->path);
  return false;
}

void coli_lock_release(ColiLock *lock) {
  coli_os_unlock(lock);
  free(lock->path);
}

bool coli_file_replace(const char *path, const void *data, int64_t bytes, ColiError *error) {
  char *partial = coli_format(error, "%s.partial", path);
  if (!partial) return false;
  coli_os_unlink(partial);
  bool ok = coli_os_write_new(partial, data, bytes) && coli_os_rename_over(partial, path);
  if (!ok) {
    cannot_write(path, coli_last_failure().text, error);
    coli_os_unlink(partial);
  }
  free(partial);
  return ok;
}

void coli_make_parents(const char *path) {
  char *copy = coli_format(&(ColiError){0}, "%s", path);
  for (char *end = copy; end && *end && (end = strpbrk(end + 1, "/\\"));) {
    char separator = *end;
    *end = '\0';
    coli_os_make_folder(copy);
    *end = separator;
  }
  free(copy);
}
