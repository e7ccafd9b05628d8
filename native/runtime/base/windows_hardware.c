#ifdef _WIN32
#include "runtime/base/hardware.h"
#include "runtime/base/windows_shared.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

ColiProcessor coli_os_processor(void) {
  ColiProcessor processor = {.logical_cores = (int)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS)};
#ifdef __x86_64__
  // Three leaves spell the name. The registry has it too, but would take another library.
  for (unsigned leaf = 0, words[4]; leaf < 3; leaf++) {
    if (__get_cpuid(0x80000002 + leaf, words, words + 1, words + 2, words + 3))
      memcpy(processor.name + leaf * sizeof words, words, sizeof words);
  }
#endif
  return processor;
}

ColiRam coli_os_ram(void) {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  GlobalMemoryStatusEx(&status);
  return (ColiRam){(int64_t)status.ullTotalPhys, (int64_t)status.ullAvailPhys};
}
#endif
