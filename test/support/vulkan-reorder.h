// For vulkan-loader.c: runs the commands between two barriers in reverse. A GPU may run them in any order, but lavapipe
// keeps theirs, and validation can't follow device addresses. Without this, a missing barrier would never show.
#pragma once

typedef struct {
  VkCommandBuffer commands;
  enum { DISPATCH, COPY, FILL } kind;
  VkPipeline pipeline;
  VkPipelineLayout layout;
  uint32_t push_bytes, groups[3];
  char push[128];
  VkBuffer from, to;
  VkBufferCopy range;
} Held;

enum { MOST_HELD = 4096, MOST_RECORDING = 64 };
static Held waiting[MOST_HELD];
static int waiting_count;

// What the next dispatch of that command buffer would run with.
static Held *state_of(VkCommandBuffer commands) {
  static Held states[MOST_RECORDING];
  Held *state = states;
  while (state < states + MOST_RECORDING && state->commands && state->commands != commands) state++;
  require(state < states + MOST_RECORDING, "too many command buffers");
  state->commands = commands;
  return state;
}

static Held *hold(VkCommandBuffer commands) {
  require(waiting_count < MOST_HELD, "too many commands between two barriers");
  waiting[waiting_count] = *state_of(commands);
  return &waiting[waiting_count++];
}

static void replay(const Held *held) {
  if (held->kind == COPY) REAL(vkCmdCopyBuffer)(held->commands, held->from, held->to, 1, &held->range);
  if (held->kind == FILL) REAL(vkCmdFillBuffer)(held->commands, held->to, held->range.dstOffset, held->range.size, 0);
  if (held->kind != DISPATCH) return;
  REAL(vkCmdBindPipeline)(held->commands, VK_PIPELINE_BIND_POINT_COMPUTE, held->pipeline);
  REAL(vkCmdPushConstants)(held->commands, held->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, held->push_bytes, held->push);
  REAL(vkCmdDispatch)(held->commands, held->groups[0], held->groups[1], held->groups[2]);
}

// For a recording that is given up, too.
static void forget_held(VkCommandBuffer commands) {
  int kept = 0;
  for (int i = 0; i < waiting_count; i++) {
    if (waiting[i].commands != commands) waiting[kept++] = waiting[i];
  }
  waiting_count = kept;
}

static void release_held(VkCommandBuffer commands) {
  for (int i = waiting_count - 1; i >= 0; i--) {
    if (waiting[i].commands == commands) replay(&waiting[i]);
  }
  forget_held(commands);
}

static void own_vkCmdBindPipeline(VkCommandBuffer commands, VkPipelineBindPoint point, VkPipeline pipeline) {
  require(point == VK_PIPELINE_BIND_POINT_COMPUTE, "a pipeline for graphics");
  state_of(commands)->pipeline = pipeline;
}

static void own_vkCmdPushConstants(VkCommandBuffer commands, VkPipelineLayout layout, VkShaderStageFlags stages,
                                   uint32_t offset, uint32_t bytes, const void *values) {
  Held *state = state_of(commands);
  require(stages == VK_SHADER_STAGE_COMPUTE_BIT && offset == 0 && bytes <= sizeof state->push, "odd push constants");
  state->layout = layout;
  state->push_bytes = bytes;
  memcpy(state->push, values, bytes);
}

static void own_vkCmdDispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  memcpy(hold(commands)->groups, (uint32_t[]){x, y, z}, 3 * sizeof x);
}

static void own_vkCmdCopyBuffer(VkCommandBuffer commands, VkBuffer from, VkBuffer to, uint32_t count,
                                const VkBufferCopy *ranges) {
  for (uint32_t i = 0; i < count; i++)
    *hold(commands) = (Held){.commands = commands, .kind = COPY, .from = from, .to = to, .range = ranges[i]};
}

static void own_vkCmdFillBuffer(VkCommandBuffer commands, VkBuffer to, VkDeviceSize offset, VkDeviceSize bytes,
                                uint32_t word) {
  require(word == 0, "a fill that isn't zeros");
  *hold(commands) = (Held){.commands = commands, .kind = FILL, .to = to, .range = {0, offset, bytes}};
}

static void own_vkCmdPipelineBarrier(VkCommandBuffer commands, VkPipelineStageFlags before, VkPipelineStageFlags after,
                                     VkDependencyFlags flags, uint32_t count, const VkMemoryBarrier *barriers,
                                     uint32_t buffer_count, const VkBufferMemoryBarrier *buffers, uint32_t image_count,
                                     const VkImageMemoryBarrier *images) {
  release_held(commands);
  PFN_vkCmdPipelineBarrier real = REAL(vkCmdPipelineBarrier);
  real(commands, before, after, flags, count, barriers, buffer_count, buffers, image_count, images);
}
