// What goes into VRAM. Every token reads the dense matrices, so they come first, all or none. Experts get the rest.
#include <stdlib.h>

#include "runtime/vulkan/backend_state.h"
#include "runtime/vulkan/spread.h"
#include "runtime/vulkan/whole.h"

typedef struct {
  ColiVulkan *vulkan;
  ColiEngine *engine;
  int64_t room[COLI_MAX_GPUS]; // what is left of each budget
  ColiResident *residents;     // space for those of any one step
  ColiError *error;
} Filling;

static double in_gb(int64_t bytes) { return (double)bytes / 1e9; }

// The reserve is for activations, the driver and the desktop.
static int64_t budget_of(const ColiAdapter *adapter, const ColiGpuOptions *options) {
  int64_t reserve = coli_max(COLI_VRAM_RESERVE, adapter->free * COLI_VRAM_RESERVE_PERCENT / 100);
  int64_t usable = coli_max(0, adapter->free - reserve);
  return options->bytes ? coli_min(options->bytes, usable) : usable;
}

// With `whole`, the pass itself runs on the device, and takes every matrix along.
static bool goes_to_device(const ColiWeight *weight, bool whole) {
  return weight->matrix && (whole || weight->use & COLI_MULTIPLIED);
}

static int64_t dense_bytes(const ColiBinder *binder, bool whole) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < binder->weights.count; i++) {
    if (goes_to_device(&binder->weights.items[i], whole)) bytes += coli_vram_bytes(&binder->weights.items[i].source);
  }
  return bytes;
}

static bool fill_dense(Filling *filling, bool whole) {
  ColiBinder *binder = &filling->engine->binder;
  ColiVulkanDevice *device = filling->vulkan->devices;
  int64_t bytes = dense_bytes(binder, whole), count = 0;
  if (bytes > filling->room[0]) {
    fprintf(stderr, "The dense matrices run on the CPU: they take %.3g GB, and the budget of %s is %.3g GB.\n",
            in_gb(bytes), coli_gpu_label(device->gpu), in_gb(filling->room[0]));
    return true;
  }
  filling->room[0] -= bytes;
  for (ColiWeight *weight = binder->weights.items; weight < binder->weights.items + binder->weights.count; weight++) {
    if (!goes_to_device(weight, whole)) continue;
    weight->only_on_device = whole || !(weight->use & COLI_READ);
    filling->residents[count++] = (ColiResident){weight->matrix, &weight->source, &weight->sample};
  }
  // The plan left them no RAM, so a refusal here is final.
  coli_vram_allot(&device->vram, filling->residents, count, 1, "the dense matrices", filling->error);
  return coli_ok(filling->error) &&
         coli_vram_load(&device->vram, &filling->engine->loader, filling->residents, count, filling->error);
}

// Experts take memory until the driver refuses. Half the reserve is held meanwhile, so that activations find room.
// Answers how many of the residents have addresses.
static int64_t allot_experts(Filling *filling, ColiVulkanDevice *device, int64_t count, bool whole) {
  ColiError refusal = {0};
  ColiGpuBuffer reserve;
  int64_t allotted = 0;
  if (coli_gpu_allocate(device->gpu, &reserve, COLI_GPU_LOCAL, COLI_VRAM_RESERVE / 2, "activations", &refusal))
    allotted = coli_vram_allot(&device->vram, filling->residents, count, COLI_EXPERT_PARTS, "experts", &refusal);
  coli_gpu_free(device->gpu, &reserve);
  if (coli_ok(&refusal)) return allotted;
  if (whole || refusal.kind != COLI_ERROR_NOMEM) return coli_fail(filling->error, refusal.kind, "%s", refusal.message);
  fprintf(stderr, "%s has less memory free than it reported, and took %lld of its %lld experts.\n",
          coli_gpu_label(device->gpu), (long long)(allotted / COLI_EXPERT_PARTS),
          (long long)(count / COLI_EXPERT_PARTS));
  return allotted;
}

// By layer and then by number, which is near enough to the order on disk.
static int in_model_order(const void *left, const void *right) {
  const ColiResident *a = left, *b = right;
  return (a->matrix > b->matrix) - (a->matrix < b->matrix);
}

// Answers how many experts the device took.
static int64_t fill_device(Filling *filling, int number, const ColiExpertPlace *places, int64_t all, bool whole) {
  ColiVulkan *vulkan = filling->vulkan;
  ColiExperts **layers = filling->engine->experts.layers.items;
  int64_t count = 0;
  for (const ColiExpertPlace *place = places; place < places + all; place++) {
    ColiMatrix *parts = vulkan->experts[vulkan->firsts[place->layer] + place->expert].parts;
    const ColiSource *sources = coli_expert_sources(layers[place->layer], place->expert);
    for (int part = 0; place->device == number && part < COLI_EXPERT_PARTS; part++)
      filling->residents[count++] = (ColiResident){&parts[part], &sources[part], NULL};
  }
  if (count) count = allot_experts(filling, &vulkan->devices[number], count, whole);
  for (int64_t left = count / COLI_EXPERT_PARTS; left > 0; places++) {
    if (places->device != number) continue;
    coli_expert_hand_over(layers[places->layer], places->expert, number + 1);
    left--;
  }
  qsort(filling->residents, (size_t)count, sizeof *filling->residents, in_model_order);
  coli_vram_load(&vulkan->devices[number].vram, &filling->engine->loader, filling->residents, count, filling->error);
  return count / COLI_EXPERT_PARTS;
}

static bool fill_experts(Filling *filling, int64_t all, bool whole) {
  int devices = whole ? 1 : filling->vulkan->count;
  ColiExpertPlace *places = coli_spread_experts(&filling->engine->experts, all, filling->room, devices, filling->error);
  int64_t left = all;
  for (int i = 0; i < devices && coli_ok(filling->error); i++) left -= fill_device(filling, i, places, all, whole);
  free(places);
  if (left && coli_ok(filling->error))
    fprintf(stderr, "%lld of %lld experts run on the CPU: they don't fit in VRAM.\n", (long long)left, (long long)all);
  return coli_ok(filling->error);
}

static int64_t experts_bytes(const ColiExpertStore *store) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < store->layers.count; i++) {
    for (int64_t expert = 0; expert < coli_experts_count(store->layers.items[i]); expert++)
      bytes += coli_expert_vram_bytes(store->layers.items[i], expert);
  }
  return bytes;
}

static bool takes_whole_token(const Filling *filling, const ColiOptions *options) {
  static const char fallback[] = "Attention, routing and the residual stream run on the CPU";
  const ColiEngine *engine = filling->engine;
  const char *obstacle = coli_whole_obstacle(engine, options), *label = coli_gpu_label(filling->vulkan->devices->gpu);
  if (obstacle) {
    fprintf(stderr, "%s: %s.\n", fallback, obstacle);
    return false;
  }
  int64_t bytes =
      dense_bytes(&engine->binder, true) + experts_bytes(&engine->experts) + coli_whole_bytes(engine, options);
  if (bytes > filling->room[0]) {
    fprintf(stderr, "%s: the model and its sessions take %.3g GB, and the budget of %s is %.3g GB.\n", fallback,
            in_gb(bytes), label, in_gb(filling->room[0]));
    return false;
  }
  if (filling->vulkan->count > 1) fprintf(stderr, "The whole model fits %s, so no other GPU is used.\n", label);
  return true;
}

bool coli_vulkan_fill(ColiVulkan *vulkan, ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  int64_t experts = vulkan->firsts[engine->experts.layers.count];
  int64_t most = coli_max(experts * COLI_EXPERT_PARTS, engine->binder.weights.count);
  Filling filling = {.vulkan = vulkan, .engine = engine, .error = error};
  if (!(filling.residents = coli_allocate(most, sizeof *filling.residents, error))) return false;
  for (int i = 0; i < vulkan->count; i++) filling.room[i] = budget_of(vulkan->devices[i].adapter, &options->gpu);
  bool whole = vulkan->whole = takes_whole_token(&filling, options);
  bool ok = fill_dense(&filling, whole) && fill_experts(&filling, experts, whole);
  free(filling.residents);
  return ok;
}
