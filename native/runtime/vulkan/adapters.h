// The machine's Vulkan devices before any is opened, numbered as the loader lists them.
#pragma once

#include <stdio.h>

#include "runtime/vulkan/gpu.h"
#include "runtime/vulkan/loader.h"

// Best first.
typedef enum { COLI_GPU_DISCRETE, COLI_GPU_INTEGRATED, COLI_GPU_VIRTUAL, COLI_GPU_SOFTWARE } ColiGpuKind;

typedef struct {
  VkPhysicalDevice handle;
  int number;
  char name[256];
  ColiGpuKind kind;
  const char *obstacle; // why it can't be used, or NULL
  ColiGpuLimits limits;
  uint32_t queue_family, clock_bits; // 0 if the queue has no clock
  VkPhysicalDeviceMemoryProperties memory;
  uint32_t heap;       // that weights go to
  int64_t bytes, free; // of that heap
} ColiAdapter;

typedef struct {
  ColiVk vk;
  ColiAdapter *items;
  int count;
} ColiAdapters;

// Its memory is the machine's RAM.
static inline bool coli_adapter_is_unified(const ColiAdapter *adapter) {
  return adapter->kind == COLI_GPU_INTEGRATED || adapter->kind == COLI_GPU_SOFTWARE;
}

// Fails if there is none. Close it either way.
bool coli_adapters_open(ColiAdapters *adapters, ColiError *error);
void coli_adapters_close(ColiAdapters *adapters);
// Device `number`, or the best for -1. NULL if it is missing or can't be used.
const ColiAdapter *coli_adapters_choose(const ColiAdapters *adapters, int64_t number, ColiError *error);
// The line of an engine's `devices` command.
void coli_adapters_print(FILE *output);

// `adapters` outlives it.
ColiGpu *coli_gpu_open(const ColiAdapters *adapters, const ColiAdapter *adapter, ColiError *error);
// After its streams and buffers. It may be NULL.
void coli_gpu_close(ColiGpu *gpu);
