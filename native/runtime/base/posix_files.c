#ifndef _WIN32
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/handle.h"

ColiFailure coli_last_failure(void) {
  ColiFailure failure = {.missing = errno == ENOENT};
  snprintf(failure.text, sizeof failure.text, "%s", strerror(errno));
  return failure;
}

// O_NONBLOCK keeps a named pipe from hanging the open; it changes nothing for regular files.
ColiHandle coli_handle_open(const char *path) { return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK); }

ColiHandle coli_handle_open_direct(const char *path) {
#ifdef __APPLE__
  int descriptor = open(path, O_RDONLY | O_CLOEXEC);
  if (descriptor < 0 || fcntl(descriptor, F_NOCACHE, 1) != -1) return descriptor;
  close(descriptor);
  return COLI_NO_HANDLE;
#else
  return open(path, O_RDONLY | O_CLOEXEC | O_DIRECT);
#endif
}

int64_t coli_handle_size(ColiHandle handle) {
  struct stat status;
  return fstat((int)handle, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : -1;
}

int64_t coli_handle_read(ColiHandle handle, void *into, int64_t offset, int64_t bytes) {
  for (;;) {
    ssize_t got = pread((int)handle, into, (size_t)coli_min(bytes, COLI_LONGEST_READ), offset);
    if (got >= 0 || errno != EINTR) return got;
  }
}

uint64_t coli_handle_version(ColiHandle handle) {
  struct stat status;
  if (fstat((int)handle, &status) != 0) return 0;
#ifdef __APPLE__
  struct timespec written = status.st_mtimespec;
#else
  struct timespec written = status.st_mtim;
#endif
  int64_t facts[] = {status.st_size, written.tv_sec, written.tv_nsec, status.st_nlink == 0};
  return coli_hash(0, facts, sizeof facts);
}

int64_t coli_os_raise_file_limit(void) {
  struct rlimit limit;
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return INT_MAX;
  struct rlimit raised = {limit.rlim_max, limit.rlim_max};
#ifdef __APPLE__
  if (raised.rlim_cur > OPEN_MAX) raised.rlim_cur = OPEN_MAX;
#endif
  if (raised.rlim_cur > limit.rlim_cur && setrlimit(RLIMIT_NOFILE, &raised) == 0) limit = raised;
  return limit.rlim_cur < INT_MAX ? (int64_t)limit.rlim_cur : INT_MAX;
}

void coli_handle_close(ColiHandle handle) { close((int)handle); }

bool coli_file_exists(const char *path) { return access(path, F_OK) == 0; }

FILE *coli_file_create(const char *path) { return fopen(path, "wbx"); }

void coli_handle_advise(ColiHandle handle, int64_t offset, int64_t bytes) {
#ifdef __APPLE__
  struct radvisory range = {.ra_offset = offset, .ra_count = (int)coli_min(bytes, COLI_LONGEST_READ)};
  fcntl((int)handle, F_RDADVISE, &range);
#else
  posix_fadvise((int)handle, offset, bytes, POSIX_FADV_WILLNEED);
#endif
}

bool coli_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                      ColiError *error) {
  DIR *folder = opendir(path);
  if (!folder) return coli_fail(error, COLI_ERROR_IO, "Cannot list %s: %s.", path, strerror(errno));
  bool ok = true;
  for (struct dirent *entry; ok && (entry = readdir(folder));) ok = visit(context, entry->d_name);
  closedir(folder);
  return ok;
}
#endif
