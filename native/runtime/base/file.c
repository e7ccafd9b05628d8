#include <stdlib.h>

#include "runtime/base/copies.h"
#include "runtime/base/handle.h"
#include "runtime/base/memory.h"

enum { BLOCK = COLI_DIRECT_BLOCK, STAGING_BYTES = 1 << 20 };

static bool open_regular(ColiFile *file, ColiError *error) {
  if ((file->buffered = coli_handle_open(file->path)) == COLI_NO_HANDLE) {
    ColiFailure failure = coli_last_failure();
    return coli_fail(error, COLI_ERROR_IO, "Cannot open %s: %s. %s.", file->path, failure.text,
                     failure.missing ? "Download it again" : "Check its permissions and the open-file limit");
  }
  file->size = coli_handle_size(file->buffered);
  return file->size >= 0 || coli_fail(error, COLI_ERROR_IO, "%s is not a regular file.", file->path);
}

ColiFile *coli_file_open(const char *path, ColiError *error) {
  ColiFile *file = coli_allocate(1, sizeof *file, error);
  if (!file) return NULL;
  file->buffered = file->direct = COLI_NO_HANDLE;
  file->path = coli_format(error, "%s", path);
  if (file->path && open_regular(file, error)) return file;
  coli_file_close(file);
  return NULL;
}

void coli_file_close(ColiFile *file) {
  if (!file) return;
  if (file->buffered != COLI_NO_HANDLE) coli_handle_close(file->buffered);
  if (coli_file_is_direct(file)) coli_handle_close(file->direct);
  for (int i = 1; i < file->copy_count; i++) coli_file_close(file->copies[i].file);
  free(file->copies);
  free(file->path);
  free(file);
}

static bool read_buffered(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error) {
  for (int64_t done = 0; done < bytes;) {
    int64_t got = coli_handle_read(file->buffered, (char *)into + done, offset + done, bytes - done);
    if (got < 0) return coli_fail(error, COLI_ERROR_IO, "Cannot read %s: %s.", file->path, coli_last_failure().text);
    if (got == 0) return coli_fail(error, COLI_ERROR_IO, "%s is truncated. Download it again.", file->path);
    done += got;
  }
  return true;
}

static int64_t past_block(const void *address) { return (int64_t)((uintptr_t)address % BLOCK); }

// Reads the blocks around a range into aligned memory, and copies the range out.
static bool read_staged(ColiHandle direct, char *into, int64_t offset, int64_t bytes) {
  int64_t lead = offset % BLOCK, blocks_bytes = coli_round_up(lead + bytes, BLOCK);
  char memory[blocks_bytes + BLOCK];
  char *blocks = memory + BLOCK - past_block(memory);
  bool ok = coli_handle_read(direct, blocks, offset - lead, blocks_bytes) >= lead + bytes;
  if (ok) memcpy(into, blocks + lead, (size_t)bytes);
  return ok;
}

// Reads the start of a range, and answers how much; nothing if the system refuses.
static int64_t read_some_direct(ColiHandle direct, char *into, int64_t offset, int64_t bytes) {
  int64_t lead = offset % BLOCK;
  bool in_step = past_block(into) == lead;
  if (in_step && lead == 0 && bytes >= BLOCK)
    return coli_max(0, coli_handle_read(direct, into, offset, bytes - bytes % BLOCK));
  bytes = coli_min(bytes, (in_step ? BLOCK : STAGING_BYTES) - lead);
  return read_staged(direct, into, offset, bytes) ? bytes : 0;
}

bool coli_file_is_direct(const ColiFile *file) { return file->direct != COLI_NO_HANDLE; }

void coli_file_allow_direct(ColiFile *file) {
  for (int i = 1; i < file->copy_count; i++) coli_file_allow_direct(file->copies[i].file);
  if (!coli_file_is_direct(file)) file->direct = coli_handle_open_direct(file->path);
  // Some file systems accept the flag, and refuse the reads.
  char first;
  if (!coli_file_is_direct(file) || read_staged(file->direct, &first, 0, 1)) return;
  coli_handle_close(file->direct);
  file->direct = COLI_NO_HANDLE;
}

ColiRead coli_file_read_own(const ColiFile *file, void *into, int64_t offset, int64_t bytes, bool direct,
                            ColiError *error) {
  for (int64_t done = 0, got; done < bytes; done += got) {
    char *rest = (char *)into + done;
    got = direct && coli_file_is_direct(file) ? read_some_direct(file->direct, rest, offset + done, bytes - done) : 0;
    // If the file itself is at fault, the buffered read fails too, and says why.
    if (!got)
      return read_buffered(file, rest, offset + done, bytes - done, error) ? COLI_READ_BUFFERED : COLI_READ_FAILED;
  }
  return COLI_READ_DIRECT;
}

bool coli_file_read(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error) {
  return (file->copies ? coli_copies_read : coli_file_read_own)(file, into, offset, bytes, false, error);
}

ColiRead coli_file_read_direct(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error) {
  return (file->copies ? coli_copies_read : coli_file_read_own)(file, into, offset, bytes, true, error);
}

// With mirrors, the hint would have one drive fetch what another may then be asked for.
void coli_file_advise(const ColiFile *file, int64_t offset, int64_t bytes) {
  if (file->copy_count <= 1) coli_handle_advise(file->buffered, offset, bytes);
}
