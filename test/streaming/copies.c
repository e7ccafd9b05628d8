// Threads read a file through its copies, and compare every byte.
//   copies measured|given direct|buffered FILE WEIGHT FAULT [COPY WEIGHT FAULT]...
// A fault strikes while they read: "eio", "blip" (one read fails), "cut", "rewritten", "removed" or "none".
// With "backlog", the drive has a long queue throughout. Linked with --wrap=coli_handle_read.
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/handle.h"
#include "runtime/storage/drives.h"

enum { THREADS = 4, READS = 300, LONGEST = 10000 };

static ColiFile *files[COLI_MAX_DRIVES];
static ColiDrives drives;
static char *expected, **faults;
static bool direct;
static atomic_int reads, wrong, failed, failures_left[COLI_MAX_DRIVES];
static ColiError error;

int64_t __real_coli_handle_read(ColiHandle handle, void *into, int64_t offset, int64_t bytes);

// Reads are short, as any may be, and one that fails leaves rubbish behind.
int64_t __wrap_coli_handle_read(ColiHandle handle, void *into, int64_t offset, int64_t bytes) {
  for (int i = 0; i < drives.count; i++) {
    // One step, so that two threads can't both take the last failure.
    if ((handle != files[i]->buffered && handle != files[i]->direct) || failures_left[i]-- <= 0) continue;
    memset(into, 0xee, (size_t)bytes);
    errno = EIO;
    return -1;
  }
  return __real_coli_handle_read(handle, into, offset, coli_min(bytes, 2 * COLI_DIRECT_BLOCK));
}

static void strike(int drive, const char *fault) {
  const ColiFile *file = files[drive];
  if (!strcmp(fault, "eio") || !strcmp(fault, "blip")) failures_left[drive] = *fault == 'e' ? INT32_MAX : 1;
  if (!strcmp(fault, "removed")) unlink(file->path);
  if ((!strcmp(fault, "cut") || !strcmp(fault, "rewritten")) && truncate(file->path, 100)) abort();
  if (!strcmp(fault, "rewritten") && truncate(file->path, file->size)) abort();
}

static void *read_some(void *seed) {
  char into[LONGEST];
  for (int64_t i = 0; i < READS; i++) {
    for (int drive = 0, now = reads++; now == READS && drive < drives.count; drive++) strike(drive, faults[3 * drive]);
    uint64_t random = coli_hash((uintptr_t)seed, &i, sizeof i);
    int64_t bytes = 1 + (int64_t)(random % LONGEST), offset = (int64_t)(random >> 20) % (files[0]->size - bytes);
    bool ok = direct ? coli_file_read_direct(files[0], into, offset, bytes, &error)
                     : coli_file_read(files[0], into, offset, bytes, &error);
    failed += !ok;
    wrong += ok && memcmp(into, expected + offset, (size_t)bytes) != 0;
  }
  return NULL;
}

int main(int count, char **words) {
  direct = !strcmp(words[2], "direct");
  faults = words + 5;
  for (int i = 0; 3 * i + 5 < count; i++) {
    if (!(files[i] = coli_file_open(words[3 * i + 3], &error))) return 2;
    drives.items[i].folder = files[i]->path;
    drives.items[i].weight = atof(words[3 * i + 4]);
    drives.items[i].measured = !strcmp(words[1], "measured");
    if (i == 0) coli_file_read(files[0], expected = malloc((size_t)files[0]->size), 0, files[0]->size, &error);
    coli_file_add_copy(files[0], files[i], &drives.items[drives.count++], &error);
    if (!strcmp(faults[3 * i], "backlog")) drives.items[i].outstanding = 1 << 20;
  }
  if (direct) coli_file_allow_direct(files[0]);
  ColiThread threads[THREADS];
  for (uintptr_t i = 0; i < THREADS; i++) coli_thread_start(&threads[i], read_some, (void *)i, &error);
  for (int i = 0; i < THREADS; i++) coli_thread_join(threads[i]);
  read_some(NULL); // alone, so that every copy has its turn after the faults
  printf("wrong=%d failed=%d%s\n%s\n", wrong, failed, coli_drives_text(&drives).text, error.message);
  coli_file_close(files[0]);
  free(expected);
  return 0;
}
