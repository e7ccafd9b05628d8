#include "runtime/model/disk_probe.h"

#include <stdlib.h>

#include "runtime/base/memory.h"
#include "runtime/base/os.h"
#include "runtime/serve/codec.h"

enum { LARGEST_BLOCK = 64 << 20, LONGEST_MS = 60000 };
// Experts land in memory that no processor cache holds. A virtual drive, which copies, is faster into memory that one
// does.
enum { LANDING_BYTES = 256 << 20 };

typedef struct {
  const char *path;
  int64_t readers, block, milliseconds;
} Request;

typedef struct {
  const ColiFile *file;
  int64_t block, stride, places; // each reader has so many places to read to
  double deadline;
  atomic_llong draws, bytes;
  atomic_bool buffered;
  ColiError *error;
} Probe;

typedef struct {
  Probe *probe;
  char *buffer;
  ColiThread thread;
} Reader;

// The deadline seeds it, so that no cache holds the blocks from the last probe.
static int64_t random_offset(Probe *probe) {
  long long draw = probe->draws++;
  uint64_t random = coli_hash(coli_hash(0, &draw, sizeof draw), &probe->deadline, sizeof probe->deadline);
  uint64_t starts = (uint64_t)(probe->file->size - probe->block) / COLI_DIRECT_BLOCK + 1;
  return (int64_t)(random % starts) * COLI_DIRECT_BLOCK;
}

static void *read_blocks(void *argument) {
  Reader *reader = argument;
  Probe *probe = reader->probe;
  int64_t reads = 0;
  do {
    char *place = reader->buffer + reads++ % probe->places * probe->stride;
    ColiRead how = coli_file_read_direct(probe->file, place, random_offset(probe), probe->block, probe->error);
    if (how == COLI_READ_BUFFERED) probe->buffered = true;
    probe->bytes += probe->block;
  } while (coli_ok(probe->error) && coli_os_seconds() < probe->deadline);
  return NULL;
}

static void measure(const ColiFile *file, const Request *request, ColiError *error) {
  Probe probe = {.file = file, .block = coli_min(request->block, file->size), .error = error};
  probe.stride = coli_round_up(probe.block, COLI_DIRECT_BLOCK);
  probe.places = coli_max(1, coli_min(file->size, LANDING_BYTES) / (request->readers * probe.stride));
  int64_t stride = probe.places * probe.stride, bytes = request->readers * stride;
  Reader *readers = coli_allocate(request->readers, sizeof *readers, error);
  char *buffers = coli_os_map(bytes);
  if (!buffers) coli_fail(error, COLI_ERROR_NOMEM, "No memory for measuring the disk. Lower --readers or --block.");
  if (readers && buffers) {
    memset(buffers, 1, (size_t)bytes);
    double began = coli_os_seconds();
    probe.deadline = began + (double)request->milliseconds / 1000;
    int64_t started = 0;
    for (; started < request->readers; started++) {
      readers[started] = (Reader){.probe = &probe, .buffer = buffers + started * stride};
      if (!coli_thread_start(&readers[started].thread, read_blocks, &readers[started], error)) break;
    }
    while (started > 0) coli_thread_join(readers[--started].thread);
    double seconds = coli_os_seconds() - began, total = (double)probe.bytes;
    if (coli_ok(error)) printf("DISK bytes_per_s=%.0f bytes=%.0f direct=%d\n", total / seconds, total, !probe.buffered);
  }
  if (buffers) coli_os_unmap(buffers, bytes);
  free(readers);
}

static bool parse_option(Request *request, const char *flag, const char *value) {
  if (strcmp(flag, "--file") == 0) return (request->path = value);
  if (strcmp(flag, "--readers") == 0) return coli_parse_int(value, 1, COLI_MAX_THREADS, &request->readers);
  if (strcmp(flag, "--block") == 0) return coli_parse_int(value, 1, LARGEST_BLOCK, &request->block);
  return strcmp(flag, "--ms") == 0 && coli_parse_int(value, 1, LONGEST_MS, &request->milliseconds);
}

bool coli_disk_command(char **words, ColiError *error) {
  Request request = {.readers = 8, .block = 1 << 20, .milliseconds = 500};
  for (; *words; words += 2) {
    if (!words[1] || !parse_option(&request, words[0], words[1])) return false;
  }
  if (!request.path) return false;
  ColiFile *file = coli_file_open(request.path, error);
  if (file && file->size == 0) {
    coli_fail(error, COLI_ERROR_IO, "%s is empty. Measure the disk with a large file.", request.path);
  } else if (file) {
    coli_file_allow_direct(file);
    measure(file, &request, error);
  }
  coli_file_close(file);
  return true;
}
