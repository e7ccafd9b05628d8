#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>

#include "runtime/base/windows_shared.h"
#include "runtime/base/writing.h"

FILE *coli_file_append(const char *path) {
  wchar_t *wide = coli_windows_path(path);
  errno = EINVAL;
  int descriptor = wide ? _wopen(wide, _O_WRONLY | _O_APPEND | _O_BINARY) : -1;
  free(wide);
  FILE *file = descriptor >= 0 ? _fdopen(descriptor, "ab") : NULL;
  if (descriptor >= 0 && !file) _close(descriptor);
  return file;
}

bool coli_file_persist(FILE *file) { return fflush(file) == 0 && _commit(_fileno(file)) == 0; }
#endif
