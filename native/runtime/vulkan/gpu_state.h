// What gpu.c, buffers.c, pipelines.c and stream.c share.
#pragma once

#include "runtime/vulkan/adapters.h"

typedef struct {
  ColiGpuProgram program;
  VkPipeline pipeline;
} ColiPipeline;

struct ColiGpu {
  const ColiVk *vk;
  const ColiAdapter *adapter;
  char label[288];
  VkDevice device;
  VkQueue queue;
  VkPipelineLayout layout; // push constants only, so every shader shares it
  COLI_ARRAY(ColiPipeline) pipelines;
  bool lost;
  // For coli_gpu_upload and coli_gpu_download, from their first use.
  ColiGpuStream *transfers;
  ColiGpuBuffer staging;
};

// Whether `result` is a success. `action` completes "GPU 0 could not...".
bool coli_gpu_check(ColiGpu *gpu, VkResult result, const char *action, ColiError *error);
// NULL on failure.
VkPipeline coli_gpu_pipeline(ColiGpu *gpu, const ColiGpuProgram *program, ColiError *error);

// Calls a function of the form (device, info, allocator, handle). A failed one may leave anything in the handle.
#define COLI_GPU_CREATE(gpu, function, info, handle, action, error)                                                    \
  (coli_gpu_check(gpu, (gpu)->vk->function((gpu)->device, info, NULL, handle), action, error) || (*(handle) = NULL))
