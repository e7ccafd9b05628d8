// The system's Vulkan loader, opened at run time so that engines start without it.
#pragma once

#include "runtime/base/error.h"
#include "runtime/vulkan/api.h"

#define COLI_VULKAN_MEMBER(result, name, ...) result (*name)(__VA_ARGS__);

typedef struct {
  VkInstance instance;
  COLI_VULKAN_FUNCTIONS(COLI_VULKAN_MEMBER)
} ColiVk;

bool coli_vk_open(ColiVk *vk, ColiError *error);
// After its devices. A zeroed or failed one is left alone.
void coli_vk_close(ColiVk *vk);
// A failure in words, such as "the driver is out of device memory".
const char *coli_vk_cause(VkResult result);
