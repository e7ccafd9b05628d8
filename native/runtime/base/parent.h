// An engine's tie to the process that started it: posix_parent.c or windows_parent.c.
#pragma once

#include "runtime/base/util.h"

// Notes who the parent is, and leaves the terminal's Ctrl-C to it. A write that nobody reads no longer kills.
void coli_parent_attach(void);
// Returns once the parent has died.
void coli_parent_await(void);
void coli_sleep(int milliseconds);
