// What file.c asks of each system.
#pragma once

#include "runtime/base/os.h"

// -1 is also Windows's INVALID_HANDLE_VALUE. Systems limit one read to 2 or 4 GB.
enum { COLI_NO_HANDLE = -1, COLI_LONGEST_READ = 1 << 30 };

typedef struct {
  bool missing;   // there is no such file
  char text[512]; // in the system's words, with no full stop
} ColiFailure;

// Why this thread's last call failed.
ColiFailure coli_last_failure(void);

ColiHandle coli_handle_open(const char *path);
// Its reads must be of whole blocks, at multiples of COLI_DIRECT_BLOCK in the file and in memory.
ColiHandle coli_handle_open_direct(const char *path);
// -1 for anything but a regular file.
int64_t coli_handle_size(ColiHandle handle);
// How many bytes it read, which may be fewer: 0 at the end of the file, -1 on failure. Threads don't wait for each
// other.
int64_t coli_handle_read(ColiHandle handle, void *into, int64_t offset, int64_t bytes);
// Changes when the file is written to or deleted.
uint64_t coli_handle_version(ColiHandle handle);
void coli_handle_advise(ColiHandle handle, int64_t offset, int64_t bytes);
void coli_handle_close(ColiHandle handle);
