// The whole machine, whatever share of it this process may use. What the system doesn't tell is 0, or empty.
#pragma once

#include "runtime/base/util.h"

typedef struct {
  int logical_cores;
  char name[128];
} ColiProcessor;

typedef struct {
  int64_t total, available; // bytes
} ColiRam;

ColiProcessor coli_os_processor(void);
ColiRam coli_os_ram(void);
