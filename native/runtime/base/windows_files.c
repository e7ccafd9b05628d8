#ifdef _WIN32
#include <errno.h>
#include <fcntl.h>
#include <io.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "runtime/base/memory.h"
#include "runtime/base/windows_shared.h"

// Reads of a handle that isn't overlapped take turns. As on POSIX, an open file may be renamed or deleted, and a
// folder opens too.
static ColiHandle open_with(const char *path, DWORD flags) {
  wchar_t *wide = coli_windows_path(path);
  if (!wide) return COLI_NO_HANDLE;
  HANDLE handle = CreateFileW(wide, GENERIC_READ, FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, NULL,
                              OPEN_EXISTING, FILE_FLAG_OVERLAPPED | FILE_FLAG_BACKUP_SEMANTICS | flags, NULL);
  DWORD cause = GetLastError();
  free(wide);
  SetLastError(cause);
  return (ColiHandle)handle;
}

ColiHandle coli_handle_open(const char *path) { return open_with(path, 0); }
ColiHandle coli_handle_open_direct(const char *path) { return open_with(path, FILE_FLAG_NO_BUFFERING); }

int64_t coli_handle_size(ColiHandle handle) {
  FILE_STANDARD_INFO info;
  bool is_regular = GetFileType((HANDLE)handle) == FILE_TYPE_DISK &&
                    GetFileInformationByHandleEx((HANDLE)handle, FileStandardInfo, &info, sizeof info) &&
                    !info.Directory;
  return is_regular ? info.EndOfFile.QuadPart : -1;
}

// Each read waits on an event of its own, since the handle is signalled by any thread's read.
int64_t coli_handle_read(ColiHandle handle, void *into, int64_t offset, int64_t bytes) {
  OVERLAPPED request = {.Offset = (DWORD)offset, .OffsetHigh = (DWORD)(offset >> 32)};
  if (!(request.hEvent = CreateEventW(NULL, TRUE, FALSE, NULL))) return -1;
  DWORD got = 0;
  bool started = ReadFile((HANDLE)handle, into, (DWORD)coli_min(bytes, COLI_LONGEST_READ), NULL, &request) ||
                 GetLastError() == ERROR_IO_PENDING;
  bool ok = started && GetOverlappedResult((HANDLE)handle, &request, &got, TRUE);
  DWORD cause = GetLastError();
  CloseHandle(request.hEvent);
  SetLastError(cause);
  return ok ? (int64_t)got : cause == ERROR_HANDLE_EOF ? 0 : -1;
}

uint64_t coli_handle_version(ColiHandle handle) {
  BY_HANDLE_FILE_INFORMATION info;
  if (!GetFileInformationByHandle((HANDLE)handle, &info)) return 0;
  DWORD facts[] = {info.nFileSizeLow, info.nFileSizeHigh, info.ftLastWriteTime.dwLowDateTime,
                   info.ftLastWriteTime.dwHighDateTime, info.nNumberOfLinks == 0};
  return coli_hash(0, facts, sizeof facts);
}

// The limit on a process's handles is fixed.
int64_t coli_os_raise_file_limit(void) { return 1 << 24; }

void coli_handle_close(ColiHandle handle) { CloseHandle((HANDLE)handle); }

bool coli_file_exists(const char *path) {
  wchar_t *wide = coli_windows_path(path);
  bool exists = wide && GetFileAttributesW(wide) != INVALID_FILE_ATTRIBUTES;
  free(wide);
  return exists;
}

FILE *coli_file_create(const char *path) {
  wchar_t *wide = coli_windows_path(path);
  errno = EINVAL;
  int descriptor = wide ? _wopen(wide, _O_WRONLY | _O_CREAT | _O_EXCL | _O_BINARY, _S_IREAD | _S_IWRITE) : -1;
  free(wide);
  FILE *file = descriptor >= 0 ? _fdopen(descriptor, "wb") : NULL;
  if (descriptor >= 0 && !file) _close(descriptor);
  return file;
}

void coli_handle_advise(ColiHandle handle, int64_t offset, int64_t bytes) { (void)handle, (void)offset, (void)bytes; }

static bool cannot_list(const char *path, ColiError *error) {
  return coli_fail(error, COLI_ERROR_IO, "Cannot list %s: %s.", path, coli_last_failure().text);
}

bool coli_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                      ColiError *error) {
  char *pattern = coli_format(error, "%s\\*", path);
  wchar_t *wide = pattern ? coli_windows_path(pattern) : NULL;
  WIN32_FIND_DATAW entry;
  HANDLE search = wide ? FindFirstFileW(wide, &entry) : INVALID_HANDLE_VALUE;
  bool ok = search != INVALID_HANDLE_VALUE || cannot_list(path, error);
  for (bool more = ok; more; more = ok && FindNextFileW(search, &entry)) {
    char *name = coli_windows_utf8(entry.cFileName);
    ok = name ? visit(context, name) : cannot_list(path, error);
    free(name);
  }
  if (search != INVALID_HANDLE_VALUE) FindClose(search);
  free(wide);
  free(pattern);
  return ok;
}
#endif
