// The part of Vulkan 1.2 that the runtime uses, for 64-bit targets, so that building needs no SDK. Members named
// `skipped...` stand for those that it never touches. test/cross/vulkan-api.test.ts holds it to Khronos's header.
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef struct VkInstance_T *VkInstance;
typedef struct VkPhysicalDevice_T *VkPhysicalDevice;
typedef struct VkDevice_T *VkDevice;
typedef struct VkQueue_T *VkQueue;
typedef struct VkBuffer_T *VkBuffer;
typedef struct VkDeviceMemory_T *VkDeviceMemory;
typedef struct VkShaderModule_T *VkShaderModule;
typedef struct VkPipeline_T *VkPipeline;
typedef struct VkPipelineCache_T *VkPipelineCache;
typedef struct VkPipelineLayout_T *VkPipelineLayout;
typedef struct VkCommandPool_T *VkCommandPool;
typedef struct VkCommandBuffer_T *VkCommandBuffer;
typedef struct VkFence_T *VkFence;
typedef struct VkQueryPool_T *VkQueryPool;

typedef struct VkAllocationCallbacks VkAllocationCallbacks;
typedef struct VkBufferMemoryBarrier VkBufferMemoryBarrier;
typedef struct VkImageMemoryBarrier VkImageMemoryBarrier;

typedef int32_t VkResult;

enum {
  VK_SUCCESS = 0,
  VK_NOT_READY = 1,
  VK_ERROR_OUT_OF_HOST_MEMORY = -1,
  VK_ERROR_OUT_OF_DEVICE_MEMORY = -2,
  VK_ERROR_INITIALIZATION_FAILED = -3,
  VK_ERROR_DEVICE_LOST = -4,
  VK_ERROR_MEMORY_MAP_FAILED = -5,
  VK_ERROR_LAYER_NOT_PRESENT = -6,
  VK_ERROR_INCOMPATIBLE_DRIVER = -9,
  VK_ERROR_TOO_MANY_OBJECTS = -10,
};

enum {
  VK_STRUCTURE_TYPE_APPLICATION_INFO = 0,
  VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO = 1,
  VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO = 2,
  VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO = 3,
  VK_STRUCTURE_TYPE_SUBMIT_INFO = 4,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO = 5,
  VK_STRUCTURE_TYPE_FENCE_CREATE_INFO = 8,
  VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO = 11,
  VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO = 12,
  VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO = 16,
  VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO = 18,
  VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO = 29,
  VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO = 30,
  VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO = 39,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO = 40,
  VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO = 42,
  VK_STRUCTURE_TYPE_MEMORY_BARRIER = 46,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2 = 1000059000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2 = 1000059001,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2 = 1000059006,
  VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO = 1000060000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES = 1000168000,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT = 1000237000,
  VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO = 1000244001,
  VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES = 1000257000,
};

enum {
  VK_API_VERSION_1_2 = 1 << 22 | 2 << 12,
  VK_MAX_MEMORY_TYPES = 32,
  VK_MAX_MEMORY_HEAPS = 16,

  VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU = 1,
  VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU = 2,
  VK_PHYSICAL_DEVICE_TYPE_CPU = 4,
  VK_QUEUE_GRAPHICS_BIT = 0x1,
  VK_QUEUE_COMPUTE_BIT = 0x2,

  VK_MEMORY_HEAP_DEVICE_LOCAL_BIT = 0x1,
  VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT = 0x1,
  VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT = 0x2,
  VK_MEMORY_PROPERTY_HOST_COHERENT_BIT = 0x4,
  VK_MEMORY_PROPERTY_HOST_CACHED_BIT = 0x8,
  VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT = 0x2,
  VK_BUFFER_USAGE_TRANSFER_SRC_BIT = 0x1,
  VK_BUFFER_USAGE_TRANSFER_DST_BIT = 0x2,
  VK_BUFFER_USAGE_STORAGE_BUFFER_BIT = 0x20,
  VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT = 0x20000,

  VK_SHADER_STAGE_COMPUTE_BIT = 0x20,
  VK_PIPELINE_BIND_POINT_COMPUTE = 1,
  VK_COMMAND_POOL_CREATE_TRANSIENT_BIT = 0x1,
  VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT = 0x1,
  VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT = 0x800,
  VK_PIPELINE_STAGE_TRANSFER_BIT = 0x1000,
  VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT = 0x2000,
  VK_PIPELINE_STAGE_HOST_BIT = 0x4000,
  VK_ACCESS_SHADER_READ_BIT = 0x20,
  VK_ACCESS_SHADER_WRITE_BIT = 0x40,
  VK_ACCESS_TRANSFER_READ_BIT = 0x800,
  VK_ACCESS_TRANSFER_WRITE_BIT = 0x1000,
  VK_ACCESS_HOST_READ_BIT = 0x2000,
  VK_QUERY_TYPE_TIMESTAMP = 2,
  VK_QUERY_RESULT_64_BIT = 0x1,
};

// clang-format off

// How most structures begin.
#define COLI_CHAINED uint32_t sType; const void *pNext;

typedef struct {
  COLI_CHAINED const char *pApplicationName; uint32_t applicationVersion;
  const char *pEngineName; uint32_t engineVersion, apiVersion;
} VkApplicationInfo;
typedef struct { COLI_CHAINED uint32_t flags; const VkApplicationInfo *pApplicationInfo; uint64_t skipped[4]; } VkInstanceCreateInfo;

typedef struct {
  uint32_t skipped_before[55], maxComputeWorkGroupCount[3]; uint64_t skipped_after[34];
} VkPhysicalDeviceLimits;
typedef struct {
  uint32_t apiVersion, driverVersion, vendorID, deviceID, deviceType; char deviceName[256];
  uint8_t pipelineCacheUUID[16]; VkPhysicalDeviceLimits limits; uint32_t skipped[5];
} VkPhysicalDeviceProperties;
typedef struct { COLI_CHAINED VkPhysicalDeviceProperties properties; } VkPhysicalDeviceProperties2;
typedef struct { COLI_CHAINED uint32_t skipped; uint64_t maxMemoryAllocationSize; } VkPhysicalDeviceMaintenance3Properties;
typedef struct { COLI_CHAINED uint32_t skipped[55]; } VkPhysicalDeviceFeatures2;
typedef struct { COLI_CHAINED uint32_t bufferDeviceAddress, skipped[2]; } VkPhysicalDeviceBufferDeviceAddressFeatures;
typedef struct { char extensionName[256]; uint32_t specVersion; } VkExtensionProperties;
typedef struct { uint32_t queueFlags, queueCount, timestampValidBits, skipped[3]; } VkQueueFamilyProperties;

typedef struct { uint32_t propertyFlags, heapIndex; } VkMemoryType;
typedef struct { uint64_t size; uint32_t flags; } VkMemoryHeap;
typedef struct {
  uint32_t memoryTypeCount; VkMemoryType memoryTypes[VK_MAX_MEMORY_TYPES];
  uint32_t memoryHeapCount; VkMemoryHeap memoryHeaps[VK_MAX_MEMORY_HEAPS];
} VkPhysicalDeviceMemoryProperties;
typedef struct { COLI_CHAINED VkPhysicalDeviceMemoryProperties memoryProperties; } VkPhysicalDeviceMemoryProperties2;
typedef struct {
  COLI_CHAINED uint64_t heapBudget[VK_MAX_MEMORY_HEAPS], heapUsage[VK_MAX_MEMORY_HEAPS];
} VkPhysicalDeviceMemoryBudgetPropertiesEXT;

typedef struct { COLI_CHAINED uint32_t flags, queueFamilyIndex, queueCount; const float *pQueuePriorities; } VkDeviceQueueCreateInfo;
typedef struct {
  COLI_CHAINED uint32_t flags, queueCreateInfoCount; const VkDeviceQueueCreateInfo *pQueueCreateInfos; uint64_t skipped[5];
} VkDeviceCreateInfo;

typedef struct { COLI_CHAINED uint32_t flags; uint64_t size; uint32_t usage, sharingMode; uint64_t skipped[2]; } VkBufferCreateInfo;
typedef struct { uint64_t size, alignment; uint32_t memoryTypeBits; } VkMemoryRequirements;
typedef struct { COLI_CHAINED uint64_t allocationSize; uint32_t memoryTypeIndex; } VkMemoryAllocateInfo;
typedef struct { COLI_CHAINED uint32_t flags, deviceMask; } VkMemoryAllocateFlagsInfo;
typedef struct { COLI_CHAINED VkBuffer buffer; } VkBufferDeviceAddressInfo;

typedef struct { COLI_CHAINED uint32_t flags; size_t codeSize; const uint32_t *pCode; } VkShaderModuleCreateInfo;
typedef struct { uint32_t constantID, offset; size_t size; } VkSpecializationMapEntry;
typedef struct {
  uint32_t mapEntryCount; const VkSpecializationMapEntry *pMapEntries; size_t dataSize; const void *pData;
} VkSpecializationInfo;
typedef struct {
  COLI_CHAINED uint32_t flags, stage; VkShaderModule module; const char *pName; const VkSpecializationInfo *pSpecializationInfo;
} VkPipelineShaderStageCreateInfo;
typedef struct {
  COLI_CHAINED uint32_t flags; VkPipelineShaderStageCreateInfo stage; VkPipelineLayout layout; uint64_t skipped[2];
} VkComputePipelineCreateInfo;
typedef struct { uint32_t stageFlags, offset, size; } VkPushConstantRange;
typedef struct {
  COLI_CHAINED uint64_t skipped[2]; uint32_t pushConstantRangeCount; const VkPushConstantRange *pPushConstantRanges;
} VkPipelineLayoutCreateInfo;

typedef struct { COLI_CHAINED uint32_t flags, queueFamilyIndex; } VkCommandPoolCreateInfo;
typedef struct { COLI_CHAINED VkCommandPool commandPool; uint32_t level, commandBufferCount; } VkCommandBufferAllocateInfo;
typedef struct { COLI_CHAINED uint32_t flags; uint64_t skipped; } VkCommandBufferBeginInfo;
typedef struct { COLI_CHAINED uint32_t srcAccessMask, dstAccessMask; } VkMemoryBarrier;
typedef struct { uint64_t srcOffset, dstOffset, size; } VkBufferCopy;
typedef struct { COLI_CHAINED uint32_t flags; } VkFenceCreateInfo;
typedef struct { COLI_CHAINED uint32_t flags, queryType, queryCount, pipelineStatistics; } VkQueryPoolCreateInfo;
typedef struct {
  COLI_CHAINED uint64_t skipped_waits[3]; uint32_t commandBufferCount; const VkCommandBuffer *pCommandBuffers;
  uint64_t skipped_signals[2];
} VkSubmitInfo;

// X(result, name, parameters...) for each function that an instance gives.
#define COLI_VULKAN_FUNCTIONS(X) \
  X(void, vkDestroyInstance, VkInstance, const VkAllocationCallbacks *) \
  X(VkResult, vkEnumeratePhysicalDevices, VkInstance, uint32_t *, VkPhysicalDevice *) \
  X(VkResult, vkEnumerateDeviceExtensionProperties, VkPhysicalDevice, const char *, uint32_t *, VkExtensionProperties *) \
  X(void, vkGetPhysicalDeviceProperties, VkPhysicalDevice, VkPhysicalDeviceProperties *) \
  X(void, vkGetPhysicalDeviceProperties2, VkPhysicalDevice, VkPhysicalDeviceProperties2 *) \
  X(void, vkGetPhysicalDeviceFeatures2, VkPhysicalDevice, VkPhysicalDeviceFeatures2 *) \
  X(void, vkGetPhysicalDeviceMemoryProperties2, VkPhysicalDevice, VkPhysicalDeviceMemoryProperties2 *) \
  X(void, vkGetPhysicalDeviceQueueFamilyProperties, VkPhysicalDevice, uint32_t *, VkQueueFamilyProperties *) \
  X(VkResult, vkCreateDevice, VkPhysicalDevice, const VkDeviceCreateInfo *, const VkAllocationCallbacks *, VkDevice *) \
  X(void, vkDestroyDevice, VkDevice, const VkAllocationCallbacks *) \
  X(void, vkGetDeviceQueue, VkDevice, uint32_t, uint32_t, VkQueue *) \
  X(VkResult, vkCreateBuffer, VkDevice, const VkBufferCreateInfo *, const VkAllocationCallbacks *, VkBuffer *) \
  X(void, vkDestroyBuffer, VkDevice, VkBuffer, const VkAllocationCallbacks *) \
  X(void, vkGetBufferMemoryRequirements, VkDevice, VkBuffer, VkMemoryRequirements *) \
  X(uint64_t, vkGetBufferDeviceAddress, VkDevice, const VkBufferDeviceAddressInfo *) \
  X(VkResult, vkAllocateMemory, VkDevice, const VkMemoryAllocateInfo *, const VkAllocationCallbacks *, VkDeviceMemory *) \
  X(void, vkFreeMemory, VkDevice, VkDeviceMemory, const VkAllocationCallbacks *) \
  X(VkResult, vkBindBufferMemory, VkDevice, VkBuffer, VkDeviceMemory, uint64_t) \
  X(VkResult, vkMapMemory, VkDevice, VkDeviceMemory, uint64_t, uint64_t, uint32_t, void **) \
  X(VkResult, vkCreateShaderModule, VkDevice, const VkShaderModuleCreateInfo *, const VkAllocationCallbacks *, VkShaderModule *) \
  X(void, vkDestroyShaderModule, VkDevice, VkShaderModule, const VkAllocationCallbacks *) \
  X(VkResult, vkCreatePipelineLayout, VkDevice, const VkPipelineLayoutCreateInfo *, const VkAllocationCallbacks *, VkPipelineLayout *) \
  X(void, vkDestroyPipelineLayout, VkDevice, VkPipelineLayout, const VkAllocationCallbacks *) \
  X(VkResult, vkCreateComputePipelines, VkDevice, VkPipelineCache, uint32_t, const VkComputePipelineCreateInfo *, const VkAllocationCallbacks *, VkPipeline *) \
  X(void, vkDestroyPipeline, VkDevice, VkPipeline, const VkAllocationCallbacks *) \
  X(VkResult, vkCreateCommandPool, VkDevice, const VkCommandPoolCreateInfo *, const VkAllocationCallbacks *, VkCommandPool *) \
  X(VkResult, vkResetCommandPool, VkDevice, VkCommandPool, uint32_t) \
  X(void, vkDestroyCommandPool, VkDevice, VkCommandPool, const VkAllocationCallbacks *) \
  X(VkResult, vkAllocateCommandBuffers, VkDevice, const VkCommandBufferAllocateInfo *, VkCommandBuffer *) \
  X(VkResult, vkBeginCommandBuffer, VkCommandBuffer, const VkCommandBufferBeginInfo *) \
  X(VkResult, vkEndCommandBuffer, VkCommandBuffer) \
  X(void, vkCmdBindPipeline, VkCommandBuffer, uint32_t, VkPipeline) \
  X(void, vkCmdPushConstants, VkCommandBuffer, VkPipelineLayout, uint32_t, uint32_t, uint32_t, const void *) \
  X(void, vkCmdDispatch, VkCommandBuffer, uint32_t, uint32_t, uint32_t) \
  X(void, vkCmdCopyBuffer, VkCommandBuffer, VkBuffer, VkBuffer, uint32_t, const VkBufferCopy *) \
  X(void, vkCmdFillBuffer, VkCommandBuffer, VkBuffer, uint64_t, uint64_t, uint32_t) \
  X(void, vkCmdPipelineBarrier, VkCommandBuffer, uint32_t, uint32_t, uint32_t, uint32_t, const VkMemoryBarrier *, uint32_t, const VkBufferMemoryBarrier *, uint32_t, const VkImageMemoryBarrier *) \
  X(VkResult, vkCreateQueryPool, VkDevice, const VkQueryPoolCreateInfo *, const VkAllocationCallbacks *, VkQueryPool *) \
  X(void, vkDestroyQueryPool, VkDevice, VkQueryPool, const VkAllocationCallbacks *) \
  X(void, vkCmdResetQueryPool, VkCommandBuffer, VkQueryPool, uint32_t, uint32_t) \
  X(void, vkCmdWriteTimestamp, VkCommandBuffer, uint32_t, VkQueryPool, uint32_t) \
  X(VkResult, vkGetQueryPoolResults, VkDevice, VkQueryPool, uint32_t, uint32_t, size_t, void *, uint64_t, uint32_t) \
  X(VkResult, vkCreateFence, VkDevice, const VkFenceCreateInfo *, const VkAllocationCallbacks *, VkFence *) \
  X(void, vkDestroyFence, VkDevice, VkFence, const VkAllocationCallbacks *) \
  X(VkResult, vkResetFences, VkDevice, uint32_t, const VkFence *) \
  X(VkResult, vkGetFenceStatus, VkDevice, VkFence) \
  X(VkResult, vkWaitForFences, VkDevice, uint32_t, const VkFence *, uint32_t, uint64_t) \
  X(VkResult, vkQueueSubmit, VkQueue, uint32_t, const VkSubmitInfo *, VkFence)

// clang-format on
