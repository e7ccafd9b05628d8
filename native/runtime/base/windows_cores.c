// Windows divides its processors into groups of at most 64.
#ifdef _WIN32
#include <stdlib.h>

#include "runtime/base/windows_shared.h"

typedef struct {
  int count;
  int first_at_home; // the first core in the calling thread's group
  WORD groups[COLI_MAX_THREADS];
  BYTE kind; // their EfficiencyClass, which is higher for faster cores
} Cores;

// Only the fastest kind of those allowed.
// A process with an affinity mask keeps to one group. Both masks are 0 once its threads are in several.
static Cores usable_cores(void) {
  Cores cores = {.first_at_home = -1};
  GROUP_AFFINITY home = {0};
  DWORD_PTR allowed = 0, all = 0;
  GetThreadGroupAffinity(GetCurrentThread(), &home);
  GetProcessAffinityMask(GetCurrentProcess(), &allowed, &all);
  DWORD bytes = 0;
  GetLogicalProcessorInformationEx(RelationProcessorCore, NULL, &bytes);
  void *records = malloc(bytes);
  if (!records || !GetLogicalProcessorInformationEx(RelationProcessorCore, records, &bytes)) bytes = 0;
  for (DWORD at = 0; at < bytes && cores.count < COLI_MAX_THREADS;) {
    const SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX *record = (const void *)((char *)records + at);
    const GROUP_AFFINITY *core = record->Processor.GroupMask;
    at += record->Size;
    if (allowed != all && (core->Group != home.Group || !(core->Mask & allowed))) continue;
    BYTE kind = record->Processor.EfficiencyClass;
    if (kind < cores.kind) continue;
    if (kind > cores.kind) cores = (Cores){.first_at_home = -1, .kind = kind};
    if (core->Group == home.Group && cores.first_at_home < 0) cores.first_at_home = cores.count;
    cores.groups[cores.count++] = core->Group;
  }
  free(records);
  return cores;
}

int coli_os_cores(void) { return (int)coli_max(usable_cores().count, 1); }

// Before Windows 11, threads stay in their process's first group unless they are moved.
void coli_windows_place_thread(HANDLE thread) {
  static atomic_int placed;
  if (GetActiveProcessorGroupCount() < 2) return;
  Cores cores = usable_cores();
  if (cores.first_at_home < 0) return;
  WORD group = cores.groups[(cores.first_at_home + ++placed) % cores.count];
  if (group == cores.groups[cores.first_at_home]) return;
  GROUP_AFFINITY affinity = {.Group = group, .Mask = ~(KAFFINITY)0 >> (64 - GetActiveProcessorCount(group))};
  SetThreadGroupAffinity(thread, &affinity, NULL);
}
#endif
