// The Vulkan back end of an engine: its devices, the weights on them, and the hooks through which a pass uses those.
#pragma once

#include "runtime/model/engine.h"
#include "runtime/vulkan/gpu.h"

// Opens the devices and loads what their budgets hold: the dense matrices first, then experts. What stays on the CPU is
// announced on stderr. The engine's store closes it, even after a failure.
bool coli_vulkan_attach(ColiEngine *engine, const ColiOptions *options, ColiError *error);
// Once the rest of the engine is loaded. If the whole token stays on the device, this sets engine->whole.
bool coli_vulkan_start(ColiEngine *engine, const ColiOptions *options, ColiError *error);

// The first device, which has the dense matrices.
ColiGpu *coli_vulkan_gpu(const ColiVulkan *vulkan);
// The matrices of an expert that was handed over, with their addresses on its device.
const ColiExpert *coli_vulkan_expert(const ColiVulkan *vulkan, const ColiExperts *layer, int64_t expert);
// Fails once a device has been lost, and its weights with it, or a session's state. An engine on the CPU is sound.
bool coli_vulkan_is_sound(const ColiEngine *engine, ColiError *error);

typedef struct {
  int devices;
  int64_t bytes;  // that they have in all
  char name[256]; // of the first
} ColiVulkanHardware;

// All zeros for NULL.
ColiVulkanHardware coli_vulkan_hardware(const ColiVulkan *vulkan);
