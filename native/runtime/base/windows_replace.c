#ifdef _WIN32
#include <stdlib.h>

#include "runtime/base/replace.h"
#include "runtime/base/windows_shared.h"

static bool after_freeing(wchar_t *wide, bool result) {
  DWORD cause = GetLastError();
  free(wide);
  SetLastError(cause);
  return result;
}

static HANDLE open_unshared(const char *path, DWORD disposition) {
  wchar_t *wide = coli_windows_path(path);
  HANDLE handle = wide ? CreateFileW(wide, GENERIC_WRITE, 0, NULL, disposition, 0, NULL) : INVALID_HANDLE_VALUE;
  after_freeing(wide, true);
  return handle;
}

// To have the file open is to hold the lock. It stays: while a file is being deleted, it looks like a forbidden one.
ColiLockTry coli_os_try_lock(ColiLock *lock) {
  lock->handle = (ColiHandle)open_unshared(lock->path, OPEN_ALWAYS);
  if (lock->handle != COLI_NO_HANDLE) return COLI_LOCK_TAKEN;
  return GetLastError() == ERROR_SHARING_VIOLATION ? COLI_LOCK_BUSY : COLI_LOCK_FAILED;
}

void coli_os_unlock(const ColiLock *lock) { CloseHandle((HANDLE)lock->handle); }

bool coli_os_write_new(const char *path, const void *data, int64_t bytes) {
  HANDLE handle = open_unshared(path, CREATE_NEW);
  if (handle == INVALID_HANDLE_VALUE) return false;
  DWORD put = 0;
  bool ok = WriteFile(handle, data, (DWORD)bytes, &put, NULL) && put == bytes && FlushFileBuffers(handle);
  DWORD cause = GetLastError();
  CloseHandle(handle);
  SetLastError(cause);
  return ok;
}

// Windows refuses while another process has either file open, as a reader or a virus scanner briefly does.
bool coli_os_rename_over(const char *from, const char *to) {
  wchar_t *source = coli_windows_path(from), *target = source ? coli_windows_path(to) : NULL;
  bool ok = false;
  for (int tries = 0; target && !ok && tries < 20; tries++) {
    if (tries) Sleep(25);
    ok = MoveFileExW(source, target, MOVEFILE_REPLACE_EXISTING);
  }
  return after_freeing(source, after_freeing(target, ok));
}

bool coli_os_unlink(const char *path) {
  wchar_t *wide = coli_windows_path(path);
  return after_freeing(wide, wide && DeleteFileW(wide));
}

void coli_os_make_folder(const char *path) {
  wchar_t *wide = coli_windows_path(path);
  if (wide) CreateDirectoryW(wide, NULL);
  free(wide);
}

void coli_os_pause(int milliseconds) { Sleep((DWORD)milliseconds); }
#endif
