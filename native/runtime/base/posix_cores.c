#ifndef _WIN32
#include "runtime/base/os.h"

#ifdef __APPLE__
#include <sys/sysctl.h>

int coli_os_cores(void) {
  int cores = 1;
  size_t size = sizeof cores;
  // Level 0 is the fastest kind of core. macOS 11 doesn't tell the kinds apart.
  if (sysctlbyname("hw.perflevel0.physicalcpu", &cores, &size, NULL, 0) != 0)
    sysctlbyname("hw.physicalcpu", &cores, &size, NULL, 0);
  return cores;
}
#else
#include <sched.h>
#include <stdio.h>

// The numbers at the start of a /sys file; those that are absent keep their value.
static void read_numbers(const char *folder, const char *name, long long *first, long long *second) {
  char path[4608];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "r");
  if (!file) return;
  if (fscanf(file, "%lld", first) == 1 && second && fscanf(file, "%lld", second) != 1) *first = -1;
  fclose(file);
}

// SMT siblings name the same first sibling.
static int physical_cores(void) {
  cpu_set_t allowed, cores;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  CPU_ZERO(&cores);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, &allowed)) continue;
    char folder[64];
    snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%d/topology", cpu);
    long long core = cpu;
    read_numbers(folder, "thread_siblings_list", &core, NULL);
    CPU_SET((int)core, &cores);
  }
  return CPU_COUNT(&cores);
}

static int64_t within_quota(int64_t cores, long long quota, long long period) {
  return quota > 0 && period > 0 ? coli_min(cores, coli_ceil_div(quota, period)) : cores;
}

int coli_os_cores(void) {
  long long quota = -1, period = -1;
  read_numbers("/sys/fs/cgroup/cpu", "cpu.cfs_quota_us", &quota, NULL);
  read_numbers("/sys/fs/cgroup/cpu", "cpu.cfs_period_us", &period, NULL);
  int64_t cores = within_quota(physical_cores(), quota, period);

  // With cgroup v2, every ancestor of our group can set a quota.
  static const char root[] = "/sys/fs/cgroup";
  char folder[4200] = "/sys/fs/cgroup";
  FILE *groups = fopen("/proc/self/cgroup", "r");
  if (groups) {
    for (char line[4096]; fgets(line, sizeof line, groups);) sscanf(line, "0::%4095[^\n]", folder + strlen(root));
    fclose(groups);
  }
  for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0') {
    quota = -1;
    read_numbers(folder, "cpu.max", &quota, &period);
    cores = within_quota(cores, quota, period);
  }
  return (int)coli_max(cores, 1);
}
#endif
#endif
