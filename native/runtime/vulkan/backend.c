#include <stdlib.h>

#include "runtime/vulkan/backend_state.h"
#include "runtime/vulkan/whole.h"

ColiGpu *coli_vulkan_gpu(const ColiVulkan *vulkan) { return vulkan->devices->gpu; }

const ColiExpert *coli_vulkan_expert(const ColiVulkan *vulkan, const ColiExperts *layer, int64_t expert) {
  int64_t index = 0;
  while (vulkan->store->layers.items[index] != layer) index++;
  return &vulkan->experts[vulkan->firsts[index] + expert];
}

bool coli_vulkan_is_sound(const ColiEngine *engine, ColiError *error) {
  const ColiVulkan *vulkan = engine->vulkan;
  for (int i = 0; vulkan && i < vulkan->count; i++) {
    if (!coli_gpu_is_sound(vulkan->devices[i].gpu, error)) return false;
  }
  return !engine->whole || coli_whole_is_sound(engine->whole, error);
}

ColiVulkanHardware coli_vulkan_hardware(const ColiVulkan *vulkan) {
  ColiVulkanHardware hardware = {0};
  if (vulkan) memcpy(hardware.name, vulkan->devices->adapter->name, sizeof hardware.name);
  for (; vulkan && hardware.devices < vulkan->count; hardware.devices++)
    hardware.bytes += vulkan->devices[hardware.devices].adapter->bytes;
  return hardware;
}

static void begin(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks) {
  ColiVulkan *vulkan = (ColiVulkan *)delegate;
  const ColiExpert *weights = coli_vulkan_expert(vulkan, picks->experts, 0);
  for (int i = 0; i < vulkan->count; i++) coli_share_begin(&vulkan->devices[i].share, i + 1, weights, run, picks);
}

static void finish(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks) {
  (void)run; // each stream has its error since `begin`
  ColiVulkan *vulkan = (ColiVulkan *)delegate;
  for (int i = 0; i < vulkan->count; i++) coli_share_finish(&vulkan->devices[i].share, picks);
}

static void close_backend(ColiDelegate *delegate) {
  ColiVulkan *vulkan = (ColiVulkan *)delegate;
  coli_exchange_close(&vulkan->dense.exchange);
  for (ColiVulkanDevice *device = vulkan->devices; device < vulkan->devices + vulkan->count; device++) {
    coli_exchange_close(&device->share.exchange);
    coli_vram_free(&device->vram);
    coli_gpu_close(device->gpu);
  }
  coli_adapters_close(&vulkan->adapters);
  free(vulkan->experts);
  free(vulkan->firsts);
  free(vulkan);
}

// `number` is -1 for the best.
static bool open_device(ColiVulkan *vulkan, int number, ColiError *error) {
  const ColiAdapter *adapter = coli_adapters_choose(&vulkan->adapters, number, error);
  ColiGpu *gpu = adapter ? coli_gpu_open(&vulkan->adapters, adapter, error) : NULL;
  if (!gpu) return false;
  ColiVulkanDevice *device = &vulkan->devices[vulkan->count++];
  device->adapter = adapter;
  device->gpu = device->vram.gpu = gpu;
  return coli_exchange_open(&device->share.exchange, gpu, error);
}

static bool list_experts(ColiVulkan *vulkan, ColiError *error) {
  int64_t layers = vulkan->store->layers.count;
  if (!(vulkan->firsts = coli_allocate(layers + 1, sizeof *vulkan->firsts, error))) return false;
  for (int64_t i = 0; i < layers; i++)
    vulkan->firsts[i + 1] = vulkan->firsts[i] + coli_experts_count(vulkan->store->layers.items[i]);
  return (vulkan->experts = coli_allocate(vulkan->firsts[layers], sizeof *vulkan->experts, error));
}

bool coli_vulkan_attach(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  ColiVulkan *vulkan = coli_allocate(1, sizeof *vulkan, error);
  if (!vulkan) return false;
  vulkan->delegate = (ColiDelegate){.begin = begin, .finish = finish, .close = close_backend};
  vulkan->store = &engine->experts;
  engine->experts.delegate = &vulkan->delegate;
  engine->vulkan = vulkan;
  if (!coli_adapters_open(&vulkan->adapters, error)) return false;
  const ColiGpuOptions *wanted = &options->gpu;
  for (int i = 0; i < coli_max(wanted->device_count, 1); i++) {
    if (!open_device(vulkan, wanted->device_count ? wanted->devices[i] : -1, error)) return false;
  }
  engine->multiplier = &vulkan->dense.multiplier;
  return coli_dense_open(&vulkan->dense, vulkan->devices->gpu, error) && list_experts(vulkan, error) &&
         coli_vulkan_fill(vulkan, engine, options, error);
}

bool coli_vulkan_start(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  return !engine->vulkan->whole || coli_whole_open(engine, options, coli_vulkan_gpu(engine->vulkan), error);
}
