#include "runtime/vulkan/spread.h"

#include <stdlib.h>

#include "runtime/vulkan/vram.h"

// What a device has of one layer.
typedef struct {
  double heat;
  int64_t experts;
} Load;

int64_t coli_expert_vram_bytes(ColiExperts *layer, int64_t expert) {
  int64_t bytes = 0;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++)
    bytes += coli_vram_bytes(&coli_expert_sources(layer, expert)[part]);
  return bytes;
}

static int hottest_first(const void *left, const void *right) {
  const ColiExpertPlace *a = left, *b = right;
  if (a->heat != b->heat) return a->heat > b->heat ? -1 : 1;
  return a->expert != b->expert ? a->expert - b->expert : a->layer - b->layer;
}

static bool is_lighter(Load a, Load b) { return a.heat != b.heat ? a.heat < b.heat : a.experts < b.experts; }

static bool assign(ColiExpertPlace *place, int64_t bytes, Load *loads, int64_t *room, int devices) {
  for (int i = 0; i < devices; i++) {
    if (room[i] >= bytes && (place->device < 0 || is_lighter(loads[i], loads[place->device]))) place->device = i;
  }
  if (place->device < 0) return false;
  room[place->device] -= bytes;
  loads[place->device].heat += (double)place->heat;
  loads[place->device].experts++;
  return true;
}

ColiExpertPlace *coli_spread_experts(const ColiExpertStore *store, int64_t count, int64_t *room, int devices,
                                     ColiError *error) {
  Load *loads = coli_allocate(store->layers.count * devices, sizeof *loads, error);
  ColiExpertPlace *places = loads ? coli_allocate(count, sizeof *places, error) : NULL, *next = places;
  for (int32_t i = 0; places && i < store->layers.count; i++) {
    ColiExperts *layer = store->layers.items[i];
    for (int32_t expert = 0; expert < coli_experts_count(layer); expert++)
      *next++ = (ColiExpertPlace){coli_experts_usage(layer)[expert], i, expert, -1};
  }
  if (places) qsort(places, (size_t)count, sizeof *places, hottest_first);
  for (next = places; places && next < places + count; next++) {
    int64_t bytes = coli_expert_vram_bytes(store->layers.items[next->layer], next->expert);
    if (!assign(next, bytes, loads + next->layer * devices, room, devices)) break;
  }
  free(loads);
  return places;
}
