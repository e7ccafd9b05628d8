#include "runtime/vulkan/whole/regions.h"

#include <stdlib.h>

void coli_regions_add(ColiRegions *regions, const void *host, int64_t bytes, ColiError *error) {
  ColiRegion *region = COLI_PUSH(&regions->list, error);
  if (region) *region = (ColiRegion){.host = host, .bytes = bytes};
}

bool coli_regions_place(ColiRegions *regions, ColiGpu *gpu, const char *purpose, ColiError *error) {
  int64_t count = regions->list.count, limit = coli_gpu_limits(gpu)->buffer_bytes;
  if (!coli_ok(error) || !(regions->buffers = coli_allocate(count, sizeof *regions->buffers, error))) return false;
  for (ColiRegion *region = regions->list.items, *end = region + count; region < end;) {
    ColiGpuBuffer *buffer = &regions->buffers[regions->buffer_count];
    int64_t bytes = 0;
    for (; region < end && (bytes == 0 || bytes + coli_region_room(region->bytes) <= limit); region++) {
      region->buffer = buffer;
      region->offset = bytes;
      bytes += coli_region_room(region->bytes);
    }
    if (!coli_gpu_allocate(gpu, buffer, COLI_GPU_LOCAL, bytes, purpose, error)) return false;
    regions->buffer_count++;
  }
  return true;
}

void coli_regions_free(ColiRegions *regions, ColiGpu *gpu) {
  for (int64_t i = 0; i < regions->buffer_count; i++) coli_gpu_free(gpu, &regions->buffers[i]);
  free(regions->buffers);
  free(regions->list.items);
  *regions = (ColiRegions){0};
}

static int by_host(const void *a, const void *b) {
  uintptr_t first = (uintptr_t)((const ColiRegion *)a)->host, second = (uintptr_t)((const ColiRegion *)b)->host;
  return (first > second) - (first < second);
}

void coli_regions_sort(ColiRegions *regions) {
  qsort(regions->list.items, (size_t)regions->list.count, sizeof *regions->list.items, by_host);
}

static int against_region(const void *pointer, const void *item) {
  const ColiRegion *region = item;
  if ((uintptr_t)pointer < (uintptr_t)region->host) return -1;
  return (uintptr_t)pointer - (uintptr_t)region->host >= (uintptr_t)region->bytes;
}

ColiRegion *coli_regions_find(const ColiRegions *regions, const void *pointer) {
  return bsearch(pointer, regions->list.items, (size_t)regions->list.count, sizeof *regions->list.items,
                 against_region);
}
