// Preloaded into an engine, this puts an ALLOCATION frame among the engine's own for each request for memory.
#include <stddef.h>
#include <sys/syscall.h>
#include <unistd.h>

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

static void *reported(void *memory) {
  static const char frame[] = "ALLOCATION\n";
  syscall(SYS_write, STDOUT_FILENO, frame, sizeof frame - 1);
  return memory;
}

void *malloc(size_t bytes) { return reported(__libc_malloc(bytes)); }
void *calloc(size_t count, size_t size) { return reported(__libc_calloc(count, size)); }
void *realloc(void *memory, size_t bytes) { return reported(__libc_realloc(memory, bytes)); }
void *aligned_alloc(size_t alignment, size_t bytes) { return reported(__libc_memalign(alignment, bytes)); }
int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  return !(*memory = aligned_alloc(alignment, bytes));
}

void *mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
  return reported((void *)syscall(SYS_mmap, at, bytes, protection, flags, file, offset));
}
void *mmap64(void *, size_t, int, int, int, off_t) __attribute__((alias("mmap")));
