// What the windows_*.c files share.
#pragma once

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

#include "runtime/base/handle.h"

// Released with free(). NULL on failure, with the cause in GetLastError().
char *coli_windows_utf8(const wchar_t *text);
// The same for the form of a path that has no limit of 260 characters.
wchar_t *coli_windows_path(const char *path);

// Gives a new thread a processor group, so that each core in turn gets one.
void coli_windows_place_thread(HANDLE thread);
