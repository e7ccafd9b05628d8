#include "runtime/vulkan/adapters.h"

#include <stdlib.h>

#include "runtime/base/encoded.h"
#include "runtime/base/hardware.h"

static ColiGpuKind kind_of(uint32_t type) {
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU     ? COLI_GPU_DISCRETE
         : type == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU ? COLI_GPU_INTEGRATED
         : type == VK_PHYSICAL_DEVICE_TYPE_CPU            ? COLI_GPU_SOFTWARE
                                                          : COLI_GPU_VIRTUAL;
}

static bool has_extension(const ColiVk *vk, VkPhysicalDevice device, const char *name) {
  uint32_t count = 0;
  if (vk->vkEnumerateDeviceExtensionProperties(device, NULL, &count, NULL) < 0) return false;
  VkExtensionProperties *extensions = calloc(count + 1, sizeof *extensions);
  bool listed = extensions && vk->vkEnumerateDeviceExtensionProperties(device, NULL, &count, extensions) >= 0;
  bool found = false;
  for (uint32_t i = 0; listed && i < count; i++) found |= strcmp(extensions[i].extensionName, name) == 0;
  free(extensions);
  return found;
}

static void read_memory(const ColiVk *vk, ColiAdapter *adapter) {
  bool has_budget = has_extension(vk, adapter->handle, "VK_EXT_memory_budget");
  VkPhysicalDeviceMemoryBudgetPropertiesEXT budget = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_BUDGET_PROPERTIES_EXT};
  VkPhysicalDeviceMemoryProperties2 memory = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2,
                                              .pNext = has_budget ? &budget : NULL};
  vk->vkGetPhysicalDeviceMemoryProperties2(adapter->handle, &memory);
  adapter->memory = memory.memoryProperties;
  // An integrated GPU may call only a small carve-out local, though it reaches the rest of RAM as fast.
  bool unified = coli_adapter_is_unified(adapter);
  for (uint32_t i = 0; i < adapter->memory.memoryHeapCount; i++) {
    VkMemoryHeap heap = adapter->memory.memoryHeaps[i];
    if (!(unified || heap.flags & VK_MEMORY_HEAP_DEVICE_LOCAL_BIT) || (int64_t)heap.size <= adapter->bytes) continue;
    adapter->heap = i;
    adapter->bytes = (int64_t)heap.size;
  }
  int64_t left = (int64_t)budget.heapBudget[adapter->heap] - (int64_t)budget.heapUsage[adapter->heap];
  adapter->free = has_budget ? coli_max(0, left) : adapter->bytes;
  int64_t ram = unified ? coli_os_ram().available : 0;
  if (ram > 0) adapter->free = coli_min(adapter->free, ram);
}

// One without graphics is better, since it doesn't hold up the desktop.
static bool find_queue_family(const ColiVk *vk, ColiAdapter *adapter) {
  VkQueueFamilyProperties families[32];
  uint32_t count = COLI_COUNT(families);
  vk->vkGetPhysicalDeviceQueueFamilyProperties(adapter->handle, &count, families);
  bool found = false;
  for (uint32_t i = 0; i < count; i++) {
    if (!(families[i].queueFlags & VK_QUEUE_COMPUTE_BIT)) continue;
    adapter->queue_family = i;
    adapter->clock_bits = families[i].timestampValidBits;
    found = true;
    if (!(families[i].queueFlags & VK_QUEUE_GRAPHICS_BIT)) break;
  }
  return found;
}

// Systems reset a GPU whose submission runs long, Windows after 2 s. A slow device of each kind needs a fraction of
// that.
static int64_t submission_work_of(ColiGpuKind kind) {
  return INT64_C(1) << (kind == COLI_GPU_DISCRETE ? 36 : kind == COLI_GPU_SOFTWARE ? 24 : 34);
}

// NULL, or its obstacle.
static const char *examine(const ColiVk *vk, ColiAdapter *adapter) {
  VkPhysicalDeviceMaintenance3Properties sizes = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MAINTENANCE_3_PROPERTIES};
  VkPhysicalDeviceProperties2 all = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2, .pNext = &sizes};
  vk->vkGetPhysicalDeviceProperties(adapter->handle, &all.properties);
  memcpy(adapter->name, all.properties.deviceName, sizeof adapter->name - 1);
  adapter->kind = kind_of(all.properties.deviceType);
  if (all.properties.apiVersion < VK_API_VERSION_1_2) return "its driver is older than Vulkan 1.2";

  vk->vkGetPhysicalDeviceProperties2(adapter->handle, &all);
  memcpy(adapter->limits.workgroups, all.properties.limits.maxComputeWorkGroupCount, sizeof adapter->limits.workgroups);
  // Shaders index a buffer with 32 bits, and some drivers claim more than they can bind.
  adapter->limits.buffer_bytes = sizes.maxMemoryAllocationSize < UINT32_MAX ? (int64_t)sizes.maxMemoryAllocationSize
                                                                            : (int64_t)UINT32_MAX + 1 - (1 << 16);
  adapter->limits.submission_work = submission_work_of(adapter->kind);
  read_memory(vk, adapter);

  VkPhysicalDeviceBufferDeviceAddressFeatures addresses = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_BUFFER_DEVICE_ADDRESS_FEATURES};
  VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, .pNext = &addresses};
  vk->vkGetPhysicalDeviceFeatures2(adapter->handle, &features);
  if (!addresses.bufferDeviceAddress) return "its driver lacks the feature bufferDeviceAddress";
  return find_queue_family(vk, adapter) ? NULL : "it has no compute queue";
}

bool coli_adapters_open(ColiAdapters *adapters, ColiError *error) {
  *adapters = (ColiAdapters){0};
  const ColiVk *vk = &adapters->vk;
  if (!coli_vk_open(&adapters->vk, error)) return false;
  VkPhysicalDevice handles[64];
  uint32_t count = COLI_COUNT(handles);
  if (vk->vkEnumeratePhysicalDevices(vk->instance, &count, handles) < 0 || count == 0)
    return coli_fail(error, COLI_ERROR_UNSUPPORTED, "Vulkan finds no device. Install your GPU's Vulkan driver.");
  if (!(adapters->items = coli_allocate(count, sizeof *adapters->items, error))) return false;
  for (; adapters->count < (int)count; adapters->count++) {
    ColiAdapter *adapter = &adapters->items[adapters->count];
    *adapter = (ColiAdapter){.handle = handles[adapters->count], .number = adapters->count};
    adapter->obstacle = examine(vk, adapter);
  }
  return true;
}

void coli_adapters_close(ColiAdapters *adapters) {
  coli_vk_close(&adapters->vk);
  free(adapters->items);
}

static bool is_better(const ColiAdapter *a, const ColiAdapter *b) {
  if (!a->obstacle != !b->obstacle) return !a->obstacle;
  return a->kind != b->kind ? a->kind < b->kind : a->bytes > b->bytes;
}

const ColiAdapter *coli_adapters_choose(const ColiAdapters *adapters, int64_t number, ColiError *error) {
  if (number >= adapters->count) {
    coli_fail(error, COLI_ERROR_UNSUPPORTED, "There is no GPU %lld: Vulkan finds %d, numbered from 0. Change --gpu.",
              (long long)number, adapters->count);
    return NULL;
  }
  const ColiAdapter *chosen = &adapters->items[coli_max(number, 0)];
  for (int i = 1; number < 0 && i < adapters->count; i++) {
    if (is_better(&adapters->items[i], chosen)) chosen = &adapters->items[i];
  }
  if (!chosen->obstacle) return chosen;
  coli_fail(error, COLI_ERROR_UNSUPPORTED, "GPU %d (%s) can't be used: %s. Update the driver, or use --backend cpu.",
            chosen->number, chosen->name, chosen->obstacle);
  return NULL;
}

void coli_adapters_print(FILE *output) {
  static const char *const kinds[] = {"discrete", "integrated", "virtual", "software"};
  ColiAdapters adapters;
  ColiError error = {0};
  coli_adapters_open(&adapters, &error);
  fprintf(output, "DEVICES count=%d", adapters.count);
  if (!coli_ok(&error)) fputs(" why=", output);
  coli_put_encoded(output, error.message);
  for (int i = 0; i < adapters.count; i++) {
    const ColiAdapter *adapter = &adapters.items[i];
    fprintf(output, " name.%d=", i);
    coli_put_encoded(output, adapter->name);
    fprintf(output, " kind.%d=%s bytes.%d=%lld free.%d=%lld unified.%d=%d usable.%d=%d why.%d=", i,
            kinds[adapter->kind], i, (long long)adapter->bytes, i, (long long)adapter->free, i,
            coli_adapter_is_unified(adapter), i, !adapter->obstacle, i);
    coli_put_encoded(output, adapter->obstacle ? adapter->obstacle : "");
  }
  putc('\n', output);
  coli_adapters_close(&adapters);
}
