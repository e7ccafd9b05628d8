// Stands in for libvulkan.so.1 in front of the real one, REAL_LOADER. It turns validation on, with its checks of
// synchronisation, and aborts at any message. The variables of test/support/vulkan.ts make lavapipe play other devices.
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

static PFN_vkGetInstanceProcAddr lookup;
static VkInstance instance;
static VkDebugUtilsMessengerEXT messenger;

#define REAL(name) ((PFN_##name)lookup(instance, #name))

static long long setting(const char *name, long long absent) { return getenv(name) ? atoll(getenv(name)) : absent; }
static bool is_discrete(void) { return getenv("STAND_IN_VRAM"); }

static void require(bool condition, const char *what) {
  if (condition) return;
  fprintf(stderr, "Vulkan is misused: %s\n", what);
  abort();
}

#include "vulkan-reorder.h"

static void note(const char *event) {
  FILE *log = getenv("STAND_IN_LOG") ? fopen(getenv("STAND_IN_LOG"), "a") : NULL;
  if (!log) return;
  fprintf(log, "%s\n", event);
  fclose(log);
}

// STAND_IN_FAULT is "FUNCTION CALL RESULT": that call of that function, counted from 1, has that result.
static VkResult fault(const char *function) {
  static int calls;
  char name[64];
  int call, result;
  const char *text = getenv("STAND_IN_FAULT");
  note(function);
  if (!text || sscanf(text, "%63s %d %d", name, &call, &result) != 3 || strcmp(name, function) != 0) return VK_SUCCESS;
  return ++calls == call ? result : VK_SUCCESS;
}

#define FALLIBLE(name, parameters, ...)                                                                                \
  static VkResult own_##name parameters {                                                                              \
    VkResult result = fault(#name);                                                                                    \
    return result ? result : REAL(name)(__VA_ARGS__);                                                                  \
  }
#define FALLIBLE_CREATE(Type, Owner)                                                                                   \
  FALLIBLE(vkCreate##Type, (Owner a, const Vk##Type##CreateInfo *b, const VkAllocationCallbacks *c, Vk##Type *d), a,   \
           b, c, d)

FALLIBLE_CREATE(Device, VkPhysicalDevice)
FALLIBLE_CREATE(PipelineLayout, VkDevice)
FALLIBLE_CREATE(CommandPool, VkDevice)
FALLIBLE_CREATE(Fence, VkDevice)
FALLIBLE_CREATE(Buffer, VkDevice)
FALLIBLE_CREATE(ShaderModule, VkDevice)
FALLIBLE(vkAllocateCommandBuffers, (VkDevice a, const VkCommandBufferAllocateInfo *b, VkCommandBuffer *c), a, b, c)
FALLIBLE(vkBindBufferMemory, (VkDevice a, VkBuffer b, VkDeviceMemory c, VkDeviceSize d), a, b, c, d)
FALLIBLE(vkResetCommandPool, (VkDevice a, VkCommandPool b, VkFlags c), a, b, c)
FALLIBLE(vkBeginCommandBuffer, (VkCommandBuffer a, const VkCommandBufferBeginInfo *b), (forget_held(a), a), b)
FALLIBLE(vkEndCommandBuffer, (VkCommandBuffer a), (release_held(a), a))
FALLIBLE(vkQueueSubmit, (VkQueue a, uint32_t b, const VkSubmitInfo *c, VkFence d), a, b, c, d)
FALLIBLE(vkCreateComputePipelines,
         (VkDevice a, VkPipelineCache b, uint32_t c, const VkComputePipelineCreateInfo *d,
          const VkAllocationCallbacks *e, VkPipeline *f),
         a, b, c, d, e, f)
FALLIBLE(vkResetFences, (VkDevice a, uint32_t b, const VkFence *c), a, b, c)

// lavapipe's work does end, and the layer must see that.
static VkResult own_vkWaitForFences(VkDevice device, uint32_t count, const VkFence *fences, VkBool32 all,
                                    uint64_t time) {
  VkResult result = REAL(vkWaitForFences)(device, count, fences, all, time);
  return result ? result : fault("vkWaitForFences");
}

static VkResult own_vkGetFenceStatus(VkDevice device, VkFence fence) {
  VkResult result = fault("vkGetFenceStatus");
  if (result) REAL(vkWaitForFences)(device, 1, &fence, VK_TRUE, UINT64_MAX);
  return result ? result : REAL(vkGetFenceStatus)(device, fence);
}

static VkBool32 on_message(VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT types,
                           const VkDebugUtilsMessengerCallbackDataEXT *data, void *context) {
  (void)severity, (void)types, (void)context;
  require(false, data->pMessage);
  return VK_FALSE;
}

static VkResult own_vkCreateInstance(const VkInstanceCreateInfo *given, const VkAllocationCallbacks *allocator,
                                     VkInstance *made) {
  VkDebugUtilsMessengerCreateInfoEXT listener = {.sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
                                                 .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_WARNING_BIT_EXT |
                                                                    VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
                                                 .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT |
                                                                VK_DEBUG_UTILS_MESSAGE_TYPE_PERFORMANCE_BIT_EXT,
                                                 .pfnUserCallback = on_message};
  VkValidationFeatureEnableEXT synchronisation = VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT;
  VkValidationFeaturesEXT features = {.sType = VK_STRUCTURE_TYPE_VALIDATION_FEATURES_EXT,
                                      .pNext = &listener,
                                      .enabledValidationFeatureCount = 1,
                                      .pEnabledValidationFeatures = &synchronisation};
  VkInstanceCreateInfo info = *given;
  info.pNext = &features;
  info.enabledLayerCount = 1;
  info.ppEnabledLayerNames = (const char *[]){"VK_LAYER_KHRONOS_validation"};
  info.enabledExtensionCount = 2;
  info.ppEnabledExtensionNames = (const char *[]){"VK_EXT_debug_utils", "VK_EXT_validation_features"};
  VkResult result = REAL(vkCreateInstance)(&info, allocator, made);
  if (result != VK_SUCCESS) return result;
  instance = *made;
  return REAL(vkCreateDebugUtilsMessengerEXT)(instance, &listener, NULL, &messenger);
}

static void own_vkDestroyInstance(VkInstance which, const VkAllocationCallbacks *allocator) {
  REAL(vkDestroyDebugUtilsMessengerEXT)(which, messenger, NULL);
  REAL(vkDestroyInstance)(which, allocator);
  instance = NULL;
}

static VkResult own_vkEnumeratePhysicalDevices(VkInstance which, uint32_t *count, VkPhysicalDevice *devices) {
  VkResult result = REAL(vkEnumeratePhysicalDevices)(which, count, devices);
  *count = (uint32_t)setting("STAND_IN_DEVICES", 1);
  for (uint32_t i = 1; devices && i < *count; i++) devices[i] = devices[0];
  return result;
}

static void own_vkGetPhysicalDeviceProperties(VkPhysicalDevice device, VkPhysicalDeviceProperties *properties) {
  REAL(vkGetPhysicalDeviceProperties)(device, properties);
  if (is_discrete()) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (getenv("STAND_IN_OLD")) properties->apiVersion = VK_API_VERSION_1_1;
}

// A card's memory, in an order that punishes taking the first type that would do. lavapipe's one type backs them all.
enum { RAM, VRAM, WINDOW };
enum { LOCAL = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, CACHED = VK_MEMORY_PROPERTY_HOST_CACHED_BIT };
enum { MAPPABLE = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT };
enum { LOCAL_TYPE = 4, MAPPED_TYPE = 5 };
static const VkPhysicalDeviceMemoryProperties card = {
    6,
    {{0, RAM},
     {LOCAL | MAPPABLE, WINDOW},
     {MAPPABLE, RAM},
     {LOCAL | VK_MEMORY_PROPERTY_PROTECTED_BIT, VRAM},
     {LOCAL, VRAM},
     {MAPPABLE | CACHED, RAM}},
    3,
    {{64000000000, 0}, {8000000000, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}, {256 << 20, VK_MEMORY_HEAP_DEVICE_LOCAL_BIT}}};

static VkResult own_vkEnumerateDeviceExtensionProperties(VkPhysicalDevice device, const char *layer, uint32_t *count,
                                                         VkExtensionProperties *extensions) {
  VkResult result = REAL(vkEnumerateDeviceExtensionProperties)(device, layer, count, extensions);
  if (is_discrete() && extensions) strcpy(extensions->extensionName, VK_EXT_MEMORY_BUDGET_EXTENSION_NAME);
  return result;
}

static void own_vkGetPhysicalDeviceMemoryProperties2(VkPhysicalDevice device,
                                                     VkPhysicalDeviceMemoryProperties2 *memory) {
  if (!is_discrete()) {
    REAL(vkGetPhysicalDeviceMemoryProperties2)(device, memory);
    return;
  }
  VkPhysicalDeviceMemoryBudgetPropertiesEXT *budget = memory->pNext;
  memory->memoryProperties = card;
  budget->heapUsage[VRAM] = 1000;
  budget->heapBudget[VRAM] = 1000 + setting("STAND_IN_FREE", setting("STAND_IN_VRAM", 0));
}

static void own_vkGetBufferMemoryRequirements(VkDevice device, VkBuffer buffer, VkMemoryRequirements *needs) {
  REAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
  if (is_discrete()) needs->memoryTypeBits = (1u << card.memoryTypeCount) - 1;
}

// What is allocated in VRAM.
static struct {
  VkDeviceMemory memory;
  VkDevice device;
  long long bytes;
} held[4096];

static int place_of(VkDeviceMemory memory) {
  int at = 0;
  while (at < 4096 && held[at].memory != memory) at++;
  return at < 4096 ? at : -1;
}

static VkResult own_vkAllocateMemory(VkDevice device, const VkMemoryAllocateInfo *given,
                                     const VkAllocationCallbacks *allocator, VkDeviceMemory *memory) {
  VkMemoryAllocateInfo info = *given;
  bool local = is_discrete() && info.memoryTypeIndex == LOCAL_TYPE;
  require(!is_discrete() || local || info.memoryTypeIndex == MAPPED_TYPE, "a slow or forbidden type of memory");
  long long used = (long long)info.allocationSize;
  for (int i = 0; i < 4096; i++) used += held[i].memory && held[i].device == device ? held[i].bytes : 0;
  if (local && used > setting("STAND_IN_VRAM", 0)) return VK_ERROR_OUT_OF_DEVICE_MEMORY;
  info.memoryTypeIndex = 0;
  VkResult result = fault("vkAllocateMemory");
  if (result == VK_SUCCESS) result = REAL(vkAllocateMemory)(device, &info, allocator, memory);
  if (result != VK_SUCCESS || !local) return result;
  int at = place_of(NULL);
  require(at >= 0, "more allocations than Vulkan promises");
  held[at].memory = *memory, held[at].device = device, held[at].bytes = (long long)info.allocationSize;
  return result;
}

static void own_vkFreeMemory(VkDevice device, VkDeviceMemory memory, const VkAllocationCallbacks *allocator) {
  if (place_of(memory) >= 0) held[place_of(memory)].memory = NULL;
  REAL(vkFreeMemory)(device, memory, allocator);
}

static VkResult own_vkMapMemory(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize bytes,
                                VkFlags flags, void **mapped) {
  require(place_of(memory) < 0, "VRAM can't be mapped");
  VkResult result = fault("vkMapMemory");
  return result ? result : REAL(vkMapMemory)(device, memory, offset, bytes, flags, mapped);
}

PFN_vkVoidFunction vkGetInstanceProcAddr(VkInstance which, const char *name) {
  if (!lookup) lookup = (PFN_vkGetInstanceProcAddr)dlsym(dlopen(REAL_LOADER, RTLD_NOW), "vkGetInstanceProcAddr");
#define OWN(function)                                                                                                  \
  if (strcmp(name, #function) == 0) return (PFN_vkVoidFunction)own_##function
  OWN(vkCreateInstance);
  OWN(vkDestroyInstance);
  OWN(vkEnumeratePhysicalDevices);
  OWN(vkEnumerateDeviceExtensionProperties);
  OWN(vkGetPhysicalDeviceProperties);
  OWN(vkGetPhysicalDeviceMemoryProperties2);
  OWN(vkGetBufferMemoryRequirements);
  OWN(vkAllocateMemory);
  OWN(vkFreeMemory);
  OWN(vkMapMemory);
  OWN(vkCreateDevice);
  OWN(vkCreatePipelineLayout);
  OWN(vkCreateCommandPool);
  OWN(vkCreateFence);
  OWN(vkCreateBuffer);
  OWN(vkCreateShaderModule);
  OWN(vkAllocateCommandBuffers);
  OWN(vkBindBufferMemory);
  OWN(vkResetCommandPool);
  OWN(vkBeginCommandBuffer);
  OWN(vkEndCommandBuffer);
  OWN(vkCmdBindPipeline);
  OWN(vkCmdPushConstants);
  OWN(vkCmdDispatch);
  OWN(vkCmdCopyBuffer);
  OWN(vkCmdFillBuffer);
  OWN(vkCmdPipelineBarrier);
  OWN(vkQueueSubmit);
  OWN(vkCreateComputePipelines);
  OWN(vkResetFences);
  OWN(vkWaitForFences);
  OWN(vkGetFenceStatus);
  return lookup(which, name);
}
