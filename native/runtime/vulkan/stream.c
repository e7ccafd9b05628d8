// A stream is one command buffer and the fence of its last submission.
#include <stdlib.h>

#include "runtime/base/os.h"
#include "runtime/vulkan/gpu_state.h"

enum {
  STAGES = VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT,
  WRITES = VK_ACCESS_SHADER_WRITE_BIT | VK_ACCESS_TRANSFER_WRITE_BIT,
  READS = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_TRANSFER_READ_BIT,
};

// A decode step's product may take less time than waking a thread does, so a wait polls for this long first.
static const double POLL_SECONDS = 500e-6;

struct ColiGpuStream {
  ColiGpu *gpu;
  const ColiVk *vk;
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkFence fence;
  VkPipeline bound;
  VkQueryPool clock; // from the first laps on
  uint32_t stamps;   // written to it by these commands
  bool running;
  ColiError *error;
};

ColiGpuStream *coli_stream_open(ColiGpu *gpu, ColiError *error) {
  static const char action[] = "make a command buffer";
  ColiGpuStream *stream = coli_allocate(1, sizeof *stream, error);
  if (!stream) return NULL;
  *stream = (ColiGpuStream){.gpu = gpu, .vk = gpu->vk};
  VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                  .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                  .queueFamilyIndex = gpu->adapter->queue_family};
  VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  if (COLI_GPU_CREATE(gpu, vkCreateCommandPool, &pool, &stream->pool, action, error) &&
      COLI_GPU_CREATE(gpu, vkCreateFence, &fence, &stream->fence, action, error)) {
    VkCommandBufferAllocateInfo info = {
        .sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, .commandPool = stream->pool, .commandBufferCount = 1};
    if (coli_gpu_check(gpu, gpu->vk->vkAllocateCommandBuffers(gpu->device, &info, &stream->commands), action, error))
      return stream;
  }
  coli_stream_close(stream);
  return NULL;
}

static VkResult await_fence(ColiGpuStream *stream) {
  VkDevice device = stream->gpu->device;
  VkResult result = VK_NOT_READY;
  // A software device needs the core itself.
  if (stream->gpu->adapter->kind != COLI_GPU_SOFTWARE) {
    for (double end = coli_os_seconds() + POLL_SECONDS; result == VK_NOT_READY && coli_os_seconds() < end;)
      result = stream->vk->vkGetFenceStatus(device, stream->fence);
  }
  // Vulkan promises that this ends on a lost device too.
  if (result == VK_NOT_READY) result = stream->vk->vkWaitForFences(device, 1, &stream->fence, 1, UINT64_MAX);
  if (result == VK_SUCCESS) result = stream->vk->vkResetFences(device, 1, &stream->fence);
  stream->running = false;
  // After any failure here, nothing is known of the commands, so their memory must not be used again.
  stream->gpu->lost |= result != VK_SUCCESS;
  return result;
}

void coli_stream_close(ColiGpuStream *stream) {
  if (!stream) return;
  if (stream->running) await_fence(stream);
  stream->vk->vkDestroyQueryPool(stream->gpu->device, stream->clock, NULL);
  stream->vk->vkDestroyFence(stream->gpu->device, stream->fence, NULL);
  stream->vk->vkDestroyCommandPool(stream->gpu->device, stream->pool, NULL);
  free(stream);
}

static bool check(ColiGpuStream *stream, VkResult result) {
  return coli_gpu_check(stream->gpu, result, "run its commands", stream->error);
}

static void wait_for_writes(ColiGpuStream *stream, uint32_t stages, uint32_t accesses) {
  VkMemoryBarrier barrier = {
      .sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER, .srcAccessMask = WRITES, .dstAccessMask = accesses};
  if (coli_ok(stream->error))
    stream->vk->vkCmdPipelineBarrier(stream->commands, STAGES, stages, 0, 1, &barrier, 0, NULL, 0, NULL);
}

void coli_stream_barrier(ColiGpuStream *stream) { wait_for_writes(stream, STAGES, READS | WRITES); }

void coli_stream_begin(ColiGpuStream *stream, ColiError *error) {
  stream->error = error;
  stream->bound = NULL;
  stream->stamps = 0;
  VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                   .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  if (coli_ok(error) && coli_gpu_is_sound(stream->gpu, error) &&
      check(stream, stream->vk->vkResetCommandPool(stream->gpu->device, stream->pool, 0)) &&
      check(stream, stream->vk->vkBeginCommandBuffer(stream->commands, &info))) {
    coli_stream_barrier(stream);
  }
}

void coli_stream_dispatch(ColiGpuStream *stream, const ColiGpuProgram *program, const void *push, size_t push_bytes,
                          int64_t x, int64_t y, int64_t z) {
  const uint32_t *limits = stream->gpu->adapter->limits.workgroups;
  if (!x || !y || !z) return;
  if (x > limits[0] || y > limits[1] || z > limits[2]) {
    coli_fail(stream->error, COLI_ERROR_UNSUPPORTED, "%s can't run %lld x %lld x %lld workgroups. Lower --chunk.",
              stream->gpu->label, (long long)x, (long long)y, (long long)z);
  }
  VkPipeline pipeline = coli_ok(stream->error) ? coli_gpu_pipeline(stream->gpu, program, stream->error) : NULL;
  if (!pipeline) return;
  if (pipeline != stream->bound)
    stream->vk->vkCmdBindPipeline(stream->commands, VK_PIPELINE_BIND_POINT_COMPUTE, stream->bound = pipeline);
  stream->vk->vkCmdPushConstants(stream->commands, stream->gpu->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                                 (uint32_t)push_bytes, push);
  stream->vk->vkCmdDispatch(stream->commands, (uint32_t)x, (uint32_t)y, (uint32_t)z);
}

void coli_stream_copy(ColiGpuStream *stream, const ColiGpuBuffer *to, int64_t to_offset, const ColiGpuBuffer *from,
                      int64_t from_offset, int64_t bytes) {
  VkBufferCopy range = {(uint64_t)from_offset, (uint64_t)to_offset, (uint64_t)bytes};
  if (bytes > 0 && coli_ok(stream->error))
    stream->vk->vkCmdCopyBuffer(stream->commands, from->handle, to->handle, 1, &range);
}

void coli_stream_zero(ColiGpuStream *stream, const ColiGpuBuffer *buffer, int64_t offset, int64_t bytes) {
  if (bytes > 0 && coli_ok(stream->error))
    stream->vk->vkCmdFillBuffer(stream->commands, buffer->handle, (uint64_t)offset, (uint64_t)bytes, 0);
}

void coli_stream_submit(ColiGpuStream *stream) {
  wait_for_writes(stream, VK_PIPELINE_STAGE_HOST_BIT, VK_ACCESS_HOST_READ_BIT);
  VkSubmitInfo info = {
      .sType = VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1, .pCommandBuffers = &stream->commands};
  stream->running = coli_ok(stream->error) && check(stream, stream->vk->vkEndCommandBuffer(stream->commands)) &&
                    check(stream, stream->vk->vkQueueSubmit(stream->gpu->queue, 1, &info, stream->fence));
}

bool coli_stream_wait(ColiGpuStream *stream) {
  if (stream->running) check(stream, await_fence(stream));
  return !stream->error || coli_ok(stream->error);
}

static void stamp(ColiGpuStream *stream) {
  stream->vk->vkCmdWriteTimestamp(stream->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, stream->clock,
                                  stream->stamps++);
}

void coli_stream_start_laps(ColiGpuStream *stream) {
  VkQueryPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                .queryCount = COLI_GPU_LAPS + 1};
  if (!coli_ok(stream->error) || stream->gpu->adapter->clock_bits == 0) return;
  if (!stream->clock &&
      !COLI_GPU_CREATE(stream->gpu, vkCreateQueryPool, &info, &stream->clock, "start its clock", stream->error))
    return;
  stream->vk->vkCmdResetQueryPool(stream->commands, stream->clock, 0, info.queryCount);
  stamp(stream);
}

bool coli_stream_lap(ColiGpuStream *stream) {
  bool is_timed = coli_ok(stream->error) && stream->stamps > 0 && stream->stamps <= COLI_GPU_LAPS;
  if (is_timed) stamp(stream);
  return is_timed;
}

int coli_stream_laps(ColiGpuStream *stream, uint64_t ticks[COLI_GPU_LAPS]) {
  uint64_t stamps[COLI_GPU_LAPS + 1];
  if (stream->stamps == 0 ||
      stream->vk->vkGetQueryPoolResults(stream->gpu->device, stream->clock, 0, stream->stamps, sizeof stamps, stamps,
                                        sizeof *stamps, VK_QUERY_RESULT_64_BIT) != VK_SUCCESS)
    return 0;
  uint64_t mask = UINT64_MAX >> (64 - stream->gpu->adapter->clock_bits); // the clock may wrap
  for (uint32_t i = 1; i < stream->stamps; i++) ticks[i - 1] = (stamps[i] - stamps[i - 1]) & mask;
  return (int)stream->stamps - 1;
}
