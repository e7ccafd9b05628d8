// Asks runtime/base about a made-up machine, whose /sys and /proc lie in the working folder.
//
//   cores ALLOWED            ALLOWED is the affinity mask, in hexadecimal
//   numa NODES GET SET       the mask of allowed nodes, and the errno of each system call
#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static char **words;

static unsigned long word(int at) { return strtoul(words[at], NULL, 16); }

static int made_up_affinity(cpu_set_t *allowed) {
  CPU_ZERO(allowed);
  for (int cpu = 0; cpu < 64; cpu++) {
    if (word(2) >> cpu & 1) CPU_SET(cpu, allowed);
  }
  return 0;
}

static long made_up_call(long number, long mode, unsigned long *nodes) {
  if ((errno = atoi(words[number == SYS_get_mempolicy ? 3 : 4]))) return -1;
  if (number == SYS_get_mempolicy) nodes[0] = word(2);
  if (number == SYS_set_mempolicy) printf("mode=%ld nodes=%lx", mode, nodes[0]);
  return 0;
}

#define COLI_SYSTEM_ROOT "."
#define sched_getaffinity(pid, size, allowed) made_up_affinity(allowed)
#define syscall(number, mode, nodes, ...) made_up_call(number, (long)(mode), nodes)
#include "runtime/base/numa.c"
#include "runtime/base/posix_cores.c"

int main(int count, char **given) {
  words = given;
  if (count == 3) {
    printf("%d", coli_os_cores());
  } else {
    const char *obstacle = coli_os_interleave();
    if (obstacle) fputs(obstacle, stdout);
  }
  return 0;
}
