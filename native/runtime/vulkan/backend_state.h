// What backend.c and filling.c share.
#pragma once

#include "runtime/storage/delegate.h"
#include "runtime/vulkan/adapters.h"
#include "runtime/vulkan/backend.h"
#include "runtime/vulkan/dense.h"
#include "runtime/vulkan/experts.h"
#include "runtime/vulkan/vram.h"

// Device i is the store's holder i + 1.
typedef struct {
  const ColiAdapter *adapter;
  ColiGpu *gpu;
  ColiVram vram;
  ColiExpertShare share;
} ColiVulkanDevice;

struct ColiVulkan {
  ColiDelegate delegate;
  const ColiExpertStore *store;
  ColiAdapters adapters;
  ColiVulkanDevice devices[COLI_MAX_GPUS];
  int count;
  bool whole; // the first device has every weight, and room for the rest of a pass
  ColiDense dense;
  ColiExpert *experts; // of all layers in turn; those on the CPU stay zeroed
  int64_t *firsts;     // [layers + 1] where each layer begins in `experts`
};

// Chooses the weights for the open devices, and loads them.
bool coli_vulkan_fill(ColiVulkan *vulkan, ColiEngine *engine, const ColiOptions *options, ColiError *error);
