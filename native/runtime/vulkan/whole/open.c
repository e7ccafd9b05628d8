// Whether a model's whole token can stay on a device, what that takes there, and placing it.
#include <stdlib.h>

#include "runtime/vulkan/whole/recorder.h"
#include "shaders/product.h"

static bool are_alike(const ColiSource *a, const ColiSource *b) {
  return a->resident == b->resident && a->stored.group == b->stored.group &&
         a->stored.scale_bytes == b->stored.scale_bytes;
}

// One dispatch runs whichever experts the device chooses, with one pipeline.
static bool has_one_format(ColiExperts *layer) {
  for (int64_t expert = 1; expert < coli_experts_count(layer); expert++) {
    for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
      if (!are_alike(&coli_expert_sources(layer, expert)[part], &coli_expert_sources(layer, 0)[part])) return false;
    }
  }
  return true;
}

const char *coli_whole_obstacle(const ColiEngine *engine, const ColiOptions *options) {
  if (!engine->family->forward_vulkan) return "some of this family's kernels have no shader";
  for (int64_t i = 0; i < engine->experts.layers.count; i++) {
    ColiExperts *layer = engine->experts.layers.items[i];
    if (options->store.trim_mass > 0 || options->store.trim_count) return "routes are trimmed";
    if (coli_experts_count(layer) > COLI_WHOLE_MOST_EXPERTS)
      return "a layer has over " COLI_TEXT(COLI_WHOLE_MOST_EXPERTS) " experts";
    if (!has_one_format(layer)) return "a layer's experts differ in format";
  }
  return NULL;
}

// The binder also has the runtime's own, which no kernel is handed.
static bool is_models(const ColiEngine *engine, const ColiBuffer *scratch) {
  return (uintptr_t)scratch->pointer - (uintptr_t)engine->model < engine->family->model_bytes;
}

static int64_t own_count(const ColiEngine *engine) { return COLI_FIRST_TABLE + engine->experts.layers.count; }

static int64_t own_bytes(const ColiEngine *engine, const ColiOptions *options, int64_t number) {
  if (number == COLI_TOKENS || number == COLI_KEPT_ROWS) return engine->chunk * (int64_t)sizeof(int32_t);
  if (number == COLI_LOGITS)
    return coli_min(engine->chunk, options->sessions + COLI_LOGIT_ROWS) * engine->sizes.logits * (int64_t)sizeof(float);
  ColiExperts *const *layers = engine->experts.layers.items;
  if (number >= COLI_FIRST_TABLE)
    return coli_experts_count(layers[number - COLI_FIRST_TABLE]) * (int64_t)sizeof(ColiDeviceExpert);
  // Jobs have two tokens or more when picks outnumber experts, and a row picks an expert at most once.
  int64_t experts = 0;
  for (int64_t i = 0; i < engine->experts.layers.count; i++) experts = coli_max(experts, coli_experts_count(layers[i]));
  return (engine->chunk / 2 + 2) * experts * (int64_t)sizeof(ColiJob);
}

int64_t coli_whole_bytes(const ColiEngine *engine, const ColiOptions *options) {
  const ColiBinder *binder = &engine->binder;
  int64_t bytes = coli_size_mul(coli_whole_state_bytes(engine), options->sessions);
  for (int64_t i = 0; i < binder->weights.count; i++) {
    if (binder->weights.items[i].vector)
      bytes = coli_size_add(bytes, coli_region_room(coli_source_bytes(&binder->weights.items[i].source)));
  }
  for (int64_t i = 0; i < binder->scratch.count; i++) {
    if (is_models(engine, &binder->scratch.items[i]))
      bytes = coli_size_add(bytes, coli_region_room(binder->scratch.items[i].bytes));
  }
  for (int64_t i = 0; i < own_count(engine); i++)
    bytes = coli_size_add(bytes, coli_region_room(own_bytes(engine, options, i)));
  return bytes;
}

static bool place_mirrors(ColiWhole *whole, ColiError *error) {
  const ColiBinder *binder = &whole->engine->binder;
  for (int64_t i = 0; i < binder->weights.count; i++) {
    const ColiWeight *weight = &binder->weights.items[i];
    if (weight->vector) coli_regions_add(&whole->mirrors, *weight->vector, coli_source_bytes(&weight->source), error);
  }
  int64_t vectors = whole->mirrors.list.count;
  for (int64_t i = 0; i < binder->scratch.count; i++) {
    const ColiBuffer *scratch = &binder->scratch.items[i];
    void *host;
    memcpy(&host, scratch->pointer, sizeof host);
    if (scratch->bytes > 0 && is_models(whole->engine, scratch))
      coli_regions_add(&whole->mirrors, host, scratch->bytes, error);
  }
  if (!coli_regions_place(&whole->mirrors, whole->gpu, "a chunk's activations", error)) return false;
  coli_begin_recording(whole);
  for (ColiRegion *region = whole->mirrors.list.items; region < whole->mirrors.list.items + vectors; region++)
    coli_send(whole, (ColiPlace){region, 0}, region->host, region->bytes);
  bool ok = coli_end_recording(whole);
  coli_regions_sort(&whole->mirrors);
  return ok;
}

bool coli_whole_open(ColiEngine *engine, const ColiOptions *options, ColiGpu *gpu, ColiError *error) {
  ColiWhole *whole = engine->whole = coli_allocate(1, sizeof *whole, error);
  if (!whole) return false;
  whole->engine = engine;
  whole->gpu = gpu;
  whole->run.error = error;
  whole->has_table = coli_allocate(engine->experts.layers.count, sizeof *whole->has_table, error);
  for (int64_t i = 0; i < own_count(engine); i++)
    coli_regions_add(&whole->own, NULL, own_bytes(engine, options, i), error);
  return coli_regions_place(&whole->own, gpu, "a pass's logits", error) &&
         (whole->stream = coli_stream_open(gpu, error)) && place_mirrors(whole, error);
}

void coli_whole_close(ColiWhole *whole) {
  if (!whole) return;
  coli_stream_close(whole->stream);
  coli_gpu_free(whole->gpu, &whole->mail);
  coli_gpu_free(whole->gpu, &whole->parts);
  coli_regions_free(&whole->own, whole->gpu);
  coli_regions_free(&whole->mirrors, whole->gpu);
  free(whole->deliveries.items);
  free(whole->has_table);
  free(whole);
}
