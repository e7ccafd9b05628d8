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

// Tests name a made-up tree.
#ifndef COLI_SYSTEM_ROOT
#define COLI_SYSTEM_ROOT ""
#endif
#define CPUS COLI_SYSTEM_ROOT "/sys/devices/system/cpu"
#define GROUPS COLI_SYSTEM_ROOT "/sys/fs/cgroup"

// The numbers at the start of a /sys file; those that are absent keep their value.
static void read_numbers(const char *folder, const char *name, long long *first, long long *second) {
  char path[4608];
  snprintf(path, sizeof path, "%s/%s", folder, name);
  FILE *file = fopen(path, "r");
  if (!file) return;
  if (fscanf(file, "%lld", first) == 1 && second && fscanf(file, "%lld", second) != 1) *first = -1;
  fclose(file);
}

static long long number_of(int cpu, const char *name, long long absent) {
  char folder[sizeof CPUS + 16];
  snprintf(folder, sizeof folder, CPUS "/cpu%d", cpu);
  read_numbers(folder, name, &absent, NULL);
  return absent;
}

// A list such as 0-3,8. It is empty if the file is absent.
static cpu_set_t read_cpus(const char *path) {
  cpu_set_t cpus;
  CPU_ZERO(&cpus);
  FILE *file = fopen(path, "r");
  if (!file) return cpus;
  for (int first, last, found; (found = fscanf(file, "%d-%d", &first, &last)) > 0; fgetc(file)) {
    for (int cpu = first; cpu <= (found == 2 ? last : first) && cpu < CPU_SETSIZE; cpu++) CPU_SET(cpu, &cpus);
  }
  fclose(file);
  return cpus;
}

// Arm rates each core, and may have three kinds. The little ones are the weakest kind, if that is far behind the best.
static cpu_set_t all_but_little_cpus(void) {
  cpu_set_t cpus = read_cpus(CPUS "/online");
  int64_t capacities[CPU_SETSIZE], least = INT32_MAX, most = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    capacities[cpu] = CPU_ISSET(cpu, &cpus) ? number_of(cpu, "cpu_capacity", 0) : 0;
    if (capacities[cpu] > 0) least = coli_min(least, capacities[cpu]);
    most = coli_max(most, capacities[cpu]);
  }
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (capacities[cpu] > 0 && capacities[cpu] < least * 5 / 4 && capacities[cpu] < most * 3 / 5) CPU_CLR(cpu, &cpus);
  }
  return cpus;
}

// Intel's hybrid processors list theirs.
static cpu_set_t performance_cpus(void) {
  cpu_set_t listed = read_cpus(COLI_SYSTEM_ROOT "/sys/devices/cpu_core/cpus");
  return CPU_COUNT(&listed) > 0 ? listed : all_but_little_cpus();
}

// SMT siblings name the same first sibling.
static int physical_cores(void) {
  cpu_set_t allowed, fast = performance_cpus(), cores;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return 1;
  CPU_AND(&fast, &fast, &allowed);
  if (CPU_COUNT(&fast) > 0) allowed = fast;
  CPU_ZERO(&cores);
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (CPU_ISSET(cpu, &allowed)) CPU_SET((int)number_of(cpu, "topology/thread_siblings_list", cpu), &cores);
  }
  return CPU_COUNT(&cores);
}

static int64_t within_quota(int64_t cores, long long quota, long long period) {
  return quota > 0 && period > 0 ? coli_min(cores, coli_ceil_div(quota, period)) : cores;
}

int coli_os_cores(void) {
  long long quota = -1, period = -1;
  read_numbers(GROUPS "/cpu", "cpu.cfs_quota_us", &quota, NULL);
  read_numbers(GROUPS "/cpu", "cpu.cfs_period_us", &period, NULL);
  int64_t cores = within_quota(physical_cores(), quota, period);

  // With cgroup v2, every ancestor of our group can set a quota.
  static const char root[] = GROUPS;
  char folder[sizeof root + 4096] = GROUPS;
  FILE *groups = fopen(COLI_SYSTEM_ROOT "/proc/self/cgroup", "r");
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
