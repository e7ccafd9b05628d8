#ifndef _WIN32
#include <stdio.h>
#include <unistd.h>

#include "runtime/base/hardware.h"

#ifdef __APPLE__
#include <mach/mach.h>
#include <sys/sysctl.h>

static void read_name(char name[static 128]) {
  size_t size = 127;
  sysctlbyname("machdep.cpu.brand_string", name, &size, NULL, 0);
}

ColiRam coli_os_ram(void) {
  ColiRam ram = {0};
  size_t size = sizeof ram.total;
  sysctlbyname("hw.memsize", &ram.total, &size, NULL, 0);
  vm_statistics64_data_t pages;
  mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
  mach_port_t host = mach_host_self();
  if (host_statistics64(host, HOST_VM_INFO64, (host_info64_t)&pages, &count) == KERN_SUCCESS)
    ram.available = ((int64_t)pages.free_count + pages.purgeable_count + pages.external_page_count) * getpagesize();
  mach_port_deallocate(mach_task_self(), host);
  return ram;
}
#else
static void read_name(char name[static 128]) {
  FILE *file = fopen("/proc/cpuinfo", "r");
  if (!file) return;
  for (char line[256]; !*name && fgets(line, sizeof line, file);) sscanf(line, "model name : %127[^\n]", name);
  fclose(file);
}

ColiRam coli_os_ram(void) {
  FILE *file = fopen("/proc/meminfo", "r");
  if (!file) return (ColiRam){0};
  long long total = 0, available = 0;
  for (char line[256]; !available && fgets(line, sizeof line, file);) {
    sscanf(line, "MemTotal: %lld", &total);
    sscanf(line, "MemAvailable: %lld", &available);
  }
  fclose(file);
  return (ColiRam){total * 1024, available * 1024};
}
#endif

ColiProcessor coli_os_processor(void) {
  ColiProcessor processor = {.logical_cores = (int)sysconf(_SC_NPROCESSORS_ONLN)};
  read_name(processor.name);
  return processor;
}
#endif
