// Windows speaks UTF-16.
#ifdef _WIN32
#include <stdlib.h>
#include <wchar.h>

#include "runtime/base/windows_shared.h"

static void *allocate(size_t count, size_t size) {
  void *memory = calloc(count, size);
  if (!memory) SetLastError(ERROR_NOT_ENOUGH_MEMORY);
  return memory;
}

char *coli_windows_utf8(const wchar_t *text) {
  int bytes = WideCharToMultiByte(CP_UTF8, 0, text, -1, NULL, 0, NULL, NULL);
  char *utf8 = bytes ? allocate((size_t)bytes, 1) : NULL;
  if (utf8) WideCharToMultiByte(CP_UTF8, 0, text, -1, utf8, bytes, NULL, NULL);
  return utf8;
}

static wchar_t *utf16(const char *text) {
  int units = MultiByteToWideChar(CP_UTF8, MB_ERR_INVALID_CHARS, text, -1, NULL, 0);
  wchar_t *wide = units ? allocate((size_t)units, sizeof *wide) : NULL;
  if (wide) MultiByteToWideChar(CP_UTF8, 0, text, -1, wide, units);
  return wide;
}

static wchar_t *absolute(const wchar_t *path) {
  DWORD units = GetFullPathNameW(path, 0, NULL, NULL);
  wchar_t *full = units ? allocate(units, sizeof *full) : NULL;
  if (full) GetFullPathNameW(path, units, full, NULL);
  return full;
}

// C:\x becomes \\?\C:\x, and \\server\x becomes \\?\UNC\server\x. Such a path is taken literally, so it must already be
// absolute, with backslashes only.
static wchar_t *extended(const wchar_t *full) {
  bool is_device = wcsncmp(full, L"\\\\?\\", 4) == 0 || wcsncmp(full, L"\\\\.\\", 4) == 0;
  bool is_share = !is_device && full[0] == L'\\';
  const wchar_t *prefix = is_device ? L"" : is_share ? L"\\\\?\\UNC" : L"\\\\?\\";
  wchar_t *path = allocate(wcslen(prefix) + wcslen(full) + 1, sizeof *path);
  return path ? wcscat(wcscpy(path, prefix), full + is_share) : NULL;
}

wchar_t *coli_windows_path(const char *path) {
  wchar_t *wide = utf16(path), *full = wide ? absolute(wide) : NULL, *result = full ? extended(full) : NULL;
  free(wide);
  free(full);
  return result;
}

ColiFailure coli_last_failure(void) {
  DWORD code = GetLastError();
  ColiFailure failure = {.missing = code == ERROR_FILE_NOT_FOUND || code == ERROR_PATH_NOT_FOUND};
  wchar_t words[sizeof failure.text / 3]; // a unit takes up to 3 bytes
  DWORD flags = FORMAT_MESSAGE_FROM_SYSTEM | FORMAT_MESSAGE_IGNORE_INSERTS | FORMAT_MESSAGE_MAX_WIDTH_MASK;
  DWORD length = FormatMessageW(flags, NULL, code, 0, words, COLI_COUNT(words), NULL);
  while (length > 0 && wcschr(L". \r\n", words[length - 1])) length--;
  if (!length ||
      !WideCharToMultiByte(CP_UTF8, 0, words, (int)length, failure.text, sizeof failure.text - 1, NULL, NULL))
    snprintf(failure.text, sizeof failure.text, "Windows error %lu", code);
  return failure;
}
#endif
