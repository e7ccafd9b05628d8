#ifndef _WIN32
#include <fcntl.h>
#include <unistd.h>

#include "runtime/base/writing.h"

FILE *coli_file_append(const char *path) { return coli_file_exists(path) ? fopen(path, "ab") : NULL; }

bool coli_file_persist(FILE *file) {
  if (fflush(file) != 0) return false;
#ifdef __APPLE__
  // Its fsync leaves the data in the drive's cache. Network file systems have nothing stronger.
  if (fcntl(fileno(file), F_FULLFSYNC) == 0) return true;
#endif
  return fsync(fileno(file)) == 0;
}
#endif
