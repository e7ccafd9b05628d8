// The shaders that the build embeds.
#pragma once

#include "runtime/vulkan/gpu.h"

// native/shaders/FOLDER/NAME.comp becomes coli_shader_FOLDER_NAME, which whoever runs it declares.
typedef struct {
  const uint32_t *code; // SPIR-V 1.5, whose entry point is `main`
  size_t bytes;
} ColiShader;

// Runs `count` workgroups. One axis may be too short for them, so the shader's group_number() can reach past `count`.
static inline void coli_stream_spread(ColiGpuStream *stream, const ColiGpuProgram *program, const void *push,
                                      size_t push_bytes, int64_t count) {
  enum { SHORTEST_AXIS = 65535 };
  int64_t lines = coli_max(1, coli_ceil_div(count, SHORTEST_AXIS));
  coli_stream_dispatch(stream, program, push, push_bytes, coli_ceil_div(count, lines), lines, 1);
}
