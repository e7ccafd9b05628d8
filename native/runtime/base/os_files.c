#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "runtime/base/memory.h"
#include "runtime/base/os.h"

bool coli_file_exists(const char *path) { return access(path, F_OK) == 0; }

static bool open_regular(ColiFile *file, ColiError *error) {
  // O_NONBLOCK keeps a named pipe from hanging the open; it changes nothing for regular files.
  file->descriptor = open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  struct stat status;
  if (file->descriptor < 0 || fstat(file->descriptor, &status) != 0) {
    const char *way_out = errno == ENOENT ? "Download it again" : "Check its permissions and the open-file limit";
    return coli_fail(error, COLI_ERROR_IO, "Cannot open %s: %s. %s.", file->path, strerror(errno), way_out);
  }
  file->size = status.st_size;
  return S_ISREG(status.st_mode) || coli_fail(error, COLI_ERROR_IO, "%s is not a regular file.", file->path);
}

ColiFile *coli_file_open(const char *path, ColiError *error) {
  ColiFile *file = coli_allocate(1, sizeof *file, error);
  if (!file) return NULL;
  file->descriptor = -1;
  file->path = coli_format(error, "%s", path);
  if (file->path && open_regular(file, error)) return file;
  coli_file_close(file);
  return NULL;
}

bool coli_file_read(const ColiFile *file, void *into, int64_t offset, int64_t bytes, ColiError *error) {
  for (int64_t done = 0; done < bytes;) {
    ssize_t got = pread(file->descriptor, (char *)into + done, (size_t)coli_min(bytes - done, 1 << 30), offset + done);
    if (got < 0 && errno == EINTR) continue;
    if (got < 0) return coli_fail(error, COLI_ERROR_IO, "Cannot read %s: %s.", file->path, strerror(errno));
    if (got == 0) return coli_fail(error, COLI_ERROR_IO, "%s is truncated. Download it again.", file->path);
    done += got;
  }
  return true;
}

void coli_file_advise(const ColiFile *file, int64_t offset, int64_t bytes) {
#ifdef __APPLE__
  struct radvisory range = {.ra_offset = offset, .ra_count = (int)coli_min(bytes, 1 << 30)};
  fcntl(file->descriptor, F_RDADVISE, &range);
#else
  posix_fadvise(file->descriptor, offset, bytes, POSIX_FADV_WILLNEED);
#endif
}

void coli_file_close(ColiFile *file) {
  if (!file) return;
  if (file->descriptor >= 0) close(file->descriptor);
  free(file->path);
  free(file);
}

bool coli_folder_list(const char *path, bool (*visit)(void *context, const char *name), void *context,
                      ColiError *error) {
  DIR *folder = opendir(path);
  if (!folder) return coli_fail(error, COLI_ERROR_IO, "Cannot list %s: %s.", path, strerror(errno));
  bool ok = true;
  for (struct dirent *entry; ok && (entry = readdir(folder));) ok = visit(context, entry->d_name);
  closedir(folder);
  return ok;
}
