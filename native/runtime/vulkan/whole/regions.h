// Pieces of VRAM that live and die together, in as few buffers as the device allows.
#pragma once

#include "runtime/vulkan/gpu.h"

typedef struct {
  const char *host; // the memory that it stands for in a forward pass, or NULL
  int64_t bytes;
  const ColiGpuBuffer *buffer;
  int64_t offset;
  uint64_t read_in, written_in; // the last stage that did so
} ColiRegion;

typedef struct {
  COLI_ARRAY(ColiRegion) list;
  ColiGpuBuffer *buffers;
  int64_t buffer_count;
} ColiRegions;

static inline ColiAddress coli_region_address(const ColiRegion *region) {
  return region->buffer->address + (uint64_t)region->offset;
}

// What a region of that size takes.
static inline int64_t coli_region_room(int64_t bytes) { return coli_round_up(coli_max(bytes, 1), COLI_GPU_ALIGNMENT); }

// Add them all, then place them.
void coli_regions_add(ColiRegions *regions, const void *host, int64_t bytes, ColiError *error);
bool coli_regions_place(ColiRegions *regions, ColiGpu *gpu, const char *purpose, ColiError *error);
void coli_regions_free(ColiRegions *regions, ColiGpu *gpu);

// Puts them in the order of their hosts, so that the one which holds a pointer can be found. NULL if none does.
void coli_regions_sort(ColiRegions *regions);
ColiRegion *coli_regions_find(const ColiRegions *regions, const void *pointer);
