#include "runtime/base/os.h"

#ifdef __linux__
#include <errno.h>
#include <sys/syscall.h>
#include <unistd.h>

// MPOL_INTERLEAVE and MPOL_F_MEMS_ALLOWED. The C library wraps neither call.
enum { INTERLEAVE = 3, NODES_ALLOWED = 4, MOST_NODES = 1024 };

static const char *refusal(void) {
  if (errno == ENOSYS) return "this kernel has no NUMA support";
  return errno == EPERM ? "memory policies are not permitted here; a container may need CAP_SYS_NICE" : strerror(errno);
}

const char *coli_os_interleave(void) {
  uint64_t nodes[MOST_NODES / 64] = {0};
  unsigned long bits = MOST_NODES + 1; // the kernel takes one fewer than it is told
  if (syscall(SYS_get_mempolicy, NULL, nodes, bits, NULL, (long)NODES_ALLOWED) != 0) return refusal();
  int count = 0;
  for (int64_t i = 0; i < COLI_COUNT(nodes); i++) count += __builtin_popcountll(nodes[i]);
  if (count < 2) return "this process has only one NUMA node";
  return syscall(SYS_set_mempolicy, (long)INTERLEAVE, nodes, bits) == 0 ? NULL : refusal();
}
#else
const char *coli_os_interleave(void) { return "interleaving is implemented only on Linux"; }
#endif
