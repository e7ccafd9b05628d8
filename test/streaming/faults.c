// Preloaded into an engine, this makes its disk misbehave. The test shares the file that FAULTS names, so it can change
// the faults and read the counters while the engine runs. faulty-disk.ts explains the fields.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { KILL_ENGINE = 1, KILL_LAUNCHER, INTERRUPT };

static struct {
  _Atomic int64_t seed, shortened, interrupted, failing, slow, first_failure, failures, no_direct_open, no_direct_read,
      room, instead, failing_sync;
  _Atomic int64_t reads, injected, written, synced;
  char only[256];
} * disk;

#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))
static __typeof__(pread64) *real_pread;

__attribute__((constructor)) static void attach(void) {
  real_pread = REAL(pread64);
  long file = syscall(SYS_openat, AT_FDCWD, getenv("FAULTS"), O_RDWR);
  disk = mmap(NULL, sizeof *disk, PROT_READ | PROT_WRITE, MAP_SHARED, (int)file, 0);
  if (disk == MAP_FAILED) abort();
  syscall(SYS_close, file);
}

static bool is_chosen(const char *path) { return disk && strstr(path, disk->only); }

static bool is_faulty(int file) {
  char link[64], path[4096] = {0};
  snprintf(link, sizeof link, "/proc/self/fd/%d", file);
  return readlink(link, path, sizeof path - 1) > 0 && is_chosen(path);
}

static int fail(int cause) {
  disk->injected++;
  errno = cause;
  return -1;
}

// SplitMix64.
static uint64_t draw(uint64_t *state) {
  uint64_t z = *state += 0x9e3779b97f4a7c15u;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9u;
  z = (z ^ z >> 27) * 0x94d049bb133111ebu;
  return z ^ z >> 31;
}

static bool happens(uint64_t *state, int64_t per_mille) { return (int64_t)(draw(state) % 1000) < per_mille; }

// Whatever a read doesn't vouch for is spoilt, so that using it changes the logits.
ssize_t pread64(int file, void *into, size_t bytes, off64_t offset) {
  if (!is_faulty(file)) return real_pread(file, into, bytes, offset);
  int64_t number = disk->reads++;
  uint64_t state = (uint64_t)disk->seed << 32 | (uint64_t)number;
  if (disk->no_direct_read && fcntl(file, F_GETFL) & O_DIRECT) return fail(EINVAL);
  if (happens(&state, disk->interrupted)) return fail(EINTR);
  memset(into, 0x55, bytes);
  if (happens(&state, disk->slow)) usleep((useconds_t)(draw(&state) % 1000));
  int64_t since = number - disk->first_failure;
  if ((since >= 0 && since < disk->failures) || happens(&state, disk->failing)) return fail(EIO);
  ssize_t got = real_pread(file, into, bytes, offset);
  if (got < 2 || !happens(&state, disk->shortened)) return got;
  ssize_t kept = 1 + (ssize_t)(draw(&state) % (uint64_t)(got - 1));
  memset((char *)into + kept, 0x55, (size_t)(got - kept));
  disk->injected++;
  return kept;
}

// From here on, the system itself answers ENOSPC.
static void fill_up(int file) {
  int full = (int)syscall(SYS_openat, AT_FDCWD, "/dev/full", O_WRONLY);
  dup2(full, file);
  close(full);
  disk->injected++;
}

int open64(const char *path, int flags, ...) {
  va_list arguments;
  va_start(arguments, flags);
  int mode = flags & O_CREAT ? va_arg(arguments, int) : 0;
  va_end(arguments);
  if (is_chosen(path) && flags & O_DIRECT && disk->no_direct_open) return fail(EINVAL);
  int file = REAL(open64)(path, flags, mode);
  if (file >= 0 && is_chosen(path) && (flags & O_ACCMODE) != O_RDONLY && disk->room == 0) fill_up(file);
  return file;
}

FILE *fopen64(const char *path, const char *mode) {
  FILE *file = REAL(fopen64)(path, mode);
  if (file && is_chosen(path) && *mode != 'r' && disk->room == 0) fill_up(fileno(file));
  return file;
}

size_t fwrite(const void *data, size_t size, size_t count, FILE *file) {
  if (!is_faulty(fileno(file))) return REAL(fwrite)(data, size, count, file);
  size_t bytes = size * count, left = (size_t)(disk->room - disk->written);
  size_t done = REAL(fwrite)(data, 1, bytes < left ? bytes : left, file);
  disk->written += (int64_t)done;
  if (done == bytes) return count;
  fflush(file);
  if (disk->instead >= KILL_LAUNCHER) kill(getppid(), disk->instead == INTERRUPT ? SIGINT : SIGKILL);
  if (disk->instead == KILL_ENGINE || disk->instead == INTERRUPT) raise(disk->instead == INTERRUPT ? SIGINT : SIGKILL);
  if (disk->instead) {
    disk->room = INT64_MAX; // an orphan, which writes on
  } else {
    fill_up(fileno(file));
  }
  return (done + REAL(fwrite)((const char *)data + done, 1, bytes - done, file)) / size;
}

int fsync(int file) {
  if (!is_faulty(file)) return REAL(fsync)(file);
  if (disk->failing_sync && disk->written >= disk->failing_sync) return fail(EIO);
  disk->synced = disk->written;
  return 0;
}
