// Files that outlast a kill or a power cut: posix_writing.c or windows_writing.c. Failures set errno.
#pragma once

#include "runtime/base/os.h"

// Writes go to the end of a file that exists.
FILE *coli_file_append(const char *path);
// Returns once the disk has all that was written.
bool coli_file_persist(FILE *file);
