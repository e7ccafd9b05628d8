// A buffer is one allocation of its own. Drivers allow as few as 4096, so callers cut large ones up.
#include "runtime/vulkan/gpu_state.h"

enum {
  LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
  STAGING_BYTES = 4 << 20,
};

// Higher is better, and 0 won't do. Other properties, such as protection, need features that aren't on.
static int merit(const ColiAdapter *adapter, VkMemoryType type, ColiGpuMemory memory) {
  uint32_t flags = type.propertyFlags;
  if (flags & ~(uint32_t)(LOCAL | MAPPABLE | CACHED)) return 0;
  if (memory == COLI_GPU_LOCAL)
    return type.heapIndex == adapter->heap ? 1 + 2 * !!(flags & LOCAL) + !(flags & MAPPABLE) : 0;
  // The host reads results here, which is very slow without its cache.
  return (flags & MAPPABLE) == MAPPABLE ? 1 + 2 * !!(flags & CACHED) + !(flags & LOCAL) : 0;
}

static int choose_type(const ColiAdapter *adapter, uint32_t allowed, ColiGpuMemory memory) {
  int best = -1;
  for (int i = 0, most = 0; i < (int)adapter->memory.memoryTypeCount; i++) {
    int value = allowed >> i & 1 ? merit(adapter, adapter->memory.memoryTypes[i], memory) : 0;
    if (value > most) most = value, best = i;
  }
  return best;
}

static bool back(ColiGpu *gpu, ColiGpuBuffer *buffer, ColiGpuMemory memory, const char *action, ColiError *error) {
  const ColiVk *vk = gpu->vk;
  VkMemoryRequirements needs;
  vk->vkGetBufferMemoryRequirements(gpu->device, buffer->handle, &needs);
  int type = choose_type(gpu->adapter, needs.memoryTypeBits, memory);
  if (type < 0) {
    return coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s could not %s: it has no such memory. Use --backend cpu.",
                     gpu->label, action);
  }
  const VkPhysicalDeviceMemoryProperties *heaps = &gpu->adapter->memory;
  if (needs.size > heaps->memoryHeaps[heaps->memoryTypes[type].heapIndex].size)
    return coli_gpu_check(gpu, VK_ERROR_OUT_OF_DEVICE_MEMORY, action, error);
  VkMemoryAllocateFlagsInfo flags = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                     .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                               .pNext = &flags,
                               .allocationSize = needs.size,
                               .memoryTypeIndex = (uint32_t)type};
  if (!COLI_GPU_CREATE(gpu, vkAllocateMemory, &info, &buffer->memory, action, error)) return false;
  VkResult result = vk->vkBindBufferMemory(gpu->device, buffer->handle, buffer->memory, 0);
  void *mapped = NULL;
  if (result == VK_SUCCESS && memory == COLI_GPU_MAPPED)
    result = vk->vkMapMemory(gpu->device, buffer->memory, 0, needs.size, 0, &mapped);
  buffer->mapped = mapped;
  return coli_gpu_check(gpu, result, action, error);
}

bool coli_gpu_allocate(ColiGpu *gpu, ColiGpuBuffer *buffer, ColiGpuMemory memory, int64_t bytes, const char *purpose,
                       ColiError *error) {
  char action[256];
  snprintf(action, sizeof action, "allocate %.3g GB for %s", (double)bytes / 1e9, purpose);
  *buffer = (ColiGpuBuffer){0};
  // Shaders may read the whole 16 bytes that hold the last value.
  int64_t size = coli_round_up(coli_max(bytes, 1), 16), limit = gpu->adapter->limits.buffer_bytes;
  if (size > limit) {
    return coli_fail(error, COLI_ERROR_NOMEM,
                     "%s could not %s: its buffers end at %.3g GB. Lower --chunk or --ctx, or use --quant.", gpu->label,
                     action, (double)limit / 1e9);
  }
  VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                             .size = (uint64_t)size,
                             .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                                      VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  if (!COLI_GPU_CREATE(gpu, vkCreateBuffer, &info, &buffer->handle, action, error) ||
      !back(gpu, buffer, memory, action, error)) {
    coli_gpu_free(gpu, buffer);
    return false;
  }
  VkBufferDeviceAddressInfo which = {.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO, .buffer = buffer->handle};
  buffer->address = gpu->vk->vkGetBufferDeviceAddress(gpu->device, &which);
  buffer->bytes = bytes;
  return true;
}

void coli_gpu_free(ColiGpu *gpu, ColiGpuBuffer *buffer) {
  if (buffer->handle) gpu->vk->vkDestroyBuffer(gpu->device, buffer->handle, NULL);
  if (buffer->memory) gpu->vk->vkFreeMemory(gpu->device, buffer->memory, NULL);
  *buffer = (ColiGpuBuffer){0};
}

static bool prepare_transfers(ColiGpu *gpu, ColiError *error) {
  return (gpu->transfers || (gpu->transfers = coli_stream_open(gpu, error))) &&
         (gpu->staging.mapped ||
          coli_gpu_allocate(gpu, &gpu->staging, COLI_GPU_MAPPED, STAGING_BYTES, "transfers", error));
}

static bool transfer(ColiGpu *gpu, const ColiGpuBuffer *to, int64_t to_offset, const ColiGpuBuffer *from,
                     int64_t from_offset, int64_t bytes, ColiError *error) {
  coli_stream_begin(gpu->transfers, error);
  coli_stream_copy(gpu->transfers, to, to_offset, from, from_offset, bytes);
  coli_stream_submit(gpu->transfers);
  return coli_stream_wait(gpu->transfers);
}

bool coli_gpu_upload(ColiGpu *gpu, const ColiGpuBuffer *to, int64_t offset, const void *from, int64_t bytes,
                     ColiError *error) {
  if (!prepare_transfers(gpu, error)) return false;
  for (int64_t done = 0; done < bytes; done += STAGING_BYTES) {
    int64_t piece = coli_min(STAGING_BYTES, bytes - done);
    memcpy(gpu->staging.mapped, (const char *)from + done, (size_t)piece);
    if (!transfer(gpu, to, offset + done, &gpu->staging, 0, piece, error)) return false;
  }
  return true;
}

bool coli_gpu_download(ColiGpu *gpu, void *to, const ColiGpuBuffer *from, int64_t offset, int64_t bytes,
                       ColiError *error) {
  if (!prepare_transfers(gpu, error)) return false;
  for (int64_t done = 0; done < bytes; done += STAGING_BYTES) {
    int64_t piece = coli_min(STAGING_BYTES, bytes - done);
    if (!transfer(gpu, &gpu->staging, 0, from, offset + done, piece, error)) return false;
    memcpy((char *)to + done, gpu->staging.mapped, (size_t)piece);
  }
  return true;
}
