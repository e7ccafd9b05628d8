#ifndef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "runtime/base/replace.h"

static void close_after_failure(int descriptor) {
  int cause = errno;
  close(descriptor);
  errno = cause;
}

// The holder deletes the file before it lets go, so a lock counts only on the file that still has the name.
static bool is_named(int descriptor, const char *path) {
  struct stat held, named;
  return fstat(descriptor, &held) == 0 && stat(path, &named) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

ColiLockTry coli_os_try_lock(ColiLock *lock) {
  int descriptor = open(lock->path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666);
  if (descriptor < 0) return COLI_LOCK_FAILED;
  lock->handle = descriptor;
  bool locked = flock(descriptor, LOCK_EX | LOCK_NB) == 0;
  if (locked && is_named(descriptor, lock->path)) return COLI_LOCK_TAKEN;
  close_after_failure(descriptor);
  return locked || errno == EWOULDBLOCK || errno == EINTR ? COLI_LOCK_BUSY : COLI_LOCK_FAILED;
}

void coli_os_unlock(const ColiLock *lock) {
  unlink(lock->path);
  close((int)lock->handle);
}

static bool write_all(int descriptor, const char *data, int64_t bytes) {
  for (ssize_t done = 0, put; done < bytes; done += coli_max(put, 0)) {
    put = write(descriptor, data + done, (size_t)(bytes - done));
    if (put < 0 && errno != EINTR) return false;
  }
  return true;
}

bool coli_os_write_new(const char *path, const void *data, int64_t bytes) {
  int descriptor = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (descriptor < 0) return false;
  if (write_all(descriptor, data, bytes) && fsync(descriptor) == 0) return close(descriptor) == 0;
  close_after_failure(descriptor);
  return false;
}

bool coli_os_rename_over(const char *from, const char *to) { return rename(from, to) == 0; }
bool coli_os_unlink(const char *path) { return unlink(path) == 0; }
void coli_os_make_folder(const char *path) { mkdir(path, 0700); }
void coli_os_pause(int milliseconds) { nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000L}, NULL); }
#endif
