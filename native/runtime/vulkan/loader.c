#include "runtime/vulkan/loader.h"

#include "coli_backends.h"

typedef void Function(void);
typedef Function *Lookup(VkInstance instance, const char *name);
typedef VkResult CreateInstance(const VkInstanceCreateInfo *, const VkAllocationCallbacks *, VkInstance *);

// The library is never closed, since drivers leave threads and exit handlers behind.
#if !COLI_HAS_VULKAN
static Lookup *open_library(ColiError *error) {
  coli_fail(error, COLI_ERROR_UNSUPPORTED, "Vulkan is not compiled in on this platform.");
  return NULL;
}
#elif defined(_WIN32)
#include "runtime/base/windows_shared.h"

static Lookup *open_library(ColiError *error) {
  // Not from the current folder, which may be a downloaded model's.
  HMODULE library = LoadLibraryExW(L"vulkan-1.dll", NULL, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS);
  Function *lookup = library ? (Function *)GetProcAddress(library, "vkGetInstanceProcAddr") : NULL;
  if (!lookup) {
    coli_fail(error, COLI_ERROR_UNSUPPORTED,
              "The Vulkan loader, vulkan-1.dll, can't be opened (error %lu). Install your GPU's driver.",
              GetLastError());
  }
  return (Lookup *)lookup;
}
#else
#include <dlfcn.h>

#ifdef COLI_SANITIZE
// Drivers stay mapped, or what their globals hold would count as leaked: lavapipe's table of AMD's cores, for one.
__attribute__((visibility("default"))) int dlclose(void *library) {
  (void)library;
  return 0;
}
#endif

static Lookup *open_library(ColiError *error) {
  void *library = dlopen("libvulkan.so.1", RTLD_NOW | RTLD_LOCAL);
  void *lookup = library ? dlsym(library, "vkGetInstanceProcAddr") : NULL;
  if (!lookup) {
    coli_fail(error, COLI_ERROR_UNSUPPORTED,
              "The Vulkan loader can't be opened: %.400s. Install it (libvulkan1 on Debian) and your GPU's driver.",
              dlerror());
  }
  return (Lookup *)lookup;
}
#endif

const char *coli_vk_cause(VkResult result) {
  switch (result) {
  case VK_ERROR_OUT_OF_HOST_MEMORY: return "the driver is out of RAM";
  case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the driver is out of device memory";
  case VK_ERROR_INITIALIZATION_FAILED: return "the driver didn't start";
  case VK_ERROR_DEVICE_LOST: return "the device was lost";
  case VK_ERROR_MEMORY_MAP_FAILED: return "the driver can't map memory";
  case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that the environment asks for is missing";
  case VK_ERROR_INCOMPATIBLE_DRIVER: return "no driver for Vulkan 1.2 is installed";
  case VK_ERROR_TOO_MANY_OBJECTS: return "the driver has too many objects";
  default: return "the driver failed";
  }
}

bool coli_vk_open(ColiVk *vk, ColiError *error) {
  *vk = (ColiVk){0};
  Lookup *lookup = open_library(error);
  if (!lookup) return false;
  VkApplicationInfo application = {
      .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO, .pApplicationName = "coli", .apiVersion = VK_API_VERSION_1_2};
  VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO, .pApplicationInfo = &application};
  CreateInstance *create = (CreateInstance *)lookup(NULL, "vkCreateInstance");
  VkResult result = create ? create(&info, NULL, &vk->instance) : VK_ERROR_INCOMPATIBLE_DRIVER;
  if (result != VK_SUCCESS) {
    vk->instance = NULL;
    return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                     "Vulkan can't start: %s (VkResult %d). Install or update your GPU's driver.",
                     coli_vk_cause(result), result);
  }
  const char *missing = NULL;
#define LOOK_UP(result, name, ...)                                                                                     \
  if (!(vk->name = (result(*)(__VA_ARGS__))lookup(vk->instance, #name))) missing = #name;
  COLI_VULKAN_FUNCTIONS(LOOK_UP)
  if (!missing) return true;
  coli_vk_close(vk);
  return coli_fail(error, COLI_ERROR_UNSUPPORTED, "The Vulkan loader lacks %s. Update it to version 1.2 or later.",
                   missing);
}

void coli_vk_close(ColiVk *vk) {
  if (vk->instance && vk->vkDestroyInstance) vk->vkDestroyInstance(vk->instance, NULL);
  vk->instance = NULL;
}
