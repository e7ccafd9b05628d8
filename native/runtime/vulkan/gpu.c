#include <stdlib.h>

#include "runtime/vulkan/gpu_state.h"

const ColiGpuLimits *coli_gpu_limits(const ColiGpu *gpu) { return &gpu->adapter->limits; }
const char *coli_gpu_label(const ColiGpu *gpu) { return gpu->label; }

bool coli_gpu_check(ColiGpu *gpu, VkResult result, const char *action, ColiError *error) {
  if (result == VK_SUCCESS) return true;
  gpu->lost |= result == VK_ERROR_DEVICE_LOST;
  bool memory = result == VK_ERROR_OUT_OF_DEVICE_MEMORY || result == VK_ERROR_OUT_OF_HOST_MEMORY ||
                result == VK_ERROR_TOO_MANY_OBJECTS || result == VK_ERROR_MEMORY_MAP_FAILED;
  return coli_fail(error, memory ? COLI_ERROR_NOMEM : COLI_ERROR_IO, "%s could not %s: %s (VkResult %d). %s",
                   gpu->label, action, coli_vk_cause(result), result,
                   memory      ? "Lower --vram or --chunk."
                   : gpu->lost ? "Start again. If it recurs, lower --chunk, since drivers end long work, or use "
                                 "--backend cpu."
                               : "Update the driver, or use --backend cpu.");
}

bool coli_gpu_is_sound(ColiGpu *gpu, ColiError *error) {
  return !gpu->lost || coli_gpu_check(gpu, VK_ERROR_DEVICE_LOST, "run its commands", error);
}

static bool create_device(ColiGpu *gpu, ColiError *error) {
  VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                   .queueFamilyIndex = gpu->adapter->queue_family,
                                   .queueCount = 1,
                                   .pQueuePriorities = &(float){1}};
  VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES, .bufferDeviceAddress = 1};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .pNext = &addresses,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue};
  VkDevice device;
  if (!coli_gpu_check(gpu, gpu->vk->vkCreateDevice(gpu->adapter->handle, &info, NULL, &device), "start", error))
    return false;
  gpu->vk->vkGetDeviceQueue(gpu->device = device, queue.queueFamilyIndex, 0, &gpu->queue);
  return true;
}

static bool create_layout(ColiGpu *gpu, ColiError *error) {
  VkPushConstantRange range = {.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT, .size = COLI_GPU_PUSH_BYTES};
  VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                     .pushConstantRangeCount = 1,
                                     .pPushConstantRanges = &range};
  return COLI_GPU_CREATE(gpu, vkCreatePipelineLayout, &info, &gpu->layout, "start", error);
}

ColiGpu *coli_gpu_open(const ColiAdapters *adapters, const ColiAdapter *adapter, ColiError *error) {
  ColiGpu *gpu = coli_allocate(1, sizeof *gpu, error);
  if (!gpu) return NULL;
  *gpu = (ColiGpu){.vk = &adapters->vk, .adapter = adapter};
  snprintf(gpu->label, sizeof gpu->label, "GPU %d (%s)", adapter->number, adapter->name);
  if (create_device(gpu, error) && create_layout(gpu, error)) return gpu;
  coli_gpu_close(gpu);
  return NULL;
}

void coli_gpu_close(ColiGpu *gpu) {
  if (!gpu) return;
  if (gpu->device) {
    coli_stream_close(gpu->transfers);
    coli_gpu_free(gpu, &gpu->staging);
    for (int64_t i = 0; i < gpu->pipelines.count; i++)
      gpu->vk->vkDestroyPipeline(gpu->device, gpu->pipelines.items[i].pipeline, NULL);
    gpu->vk->vkDestroyPipelineLayout(gpu->device, gpu->layout, NULL);
    gpu->vk->vkDestroyDevice(gpu->device, NULL);
  }
  free(gpu->pipelines.items);
  free(gpu);
}
