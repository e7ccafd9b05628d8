// The weights on one device: blocks of its memory, cut into matrices and filled from the checkpoint.
#pragma once

#include "runtime/storage/source.h"
#include "runtime/vulkan/gpu.h"

typedef struct {
  ColiGpu *gpu;
  COLI_ARRAY(ColiGpuBuffer) blocks;
} ColiVram;

typedef struct {
  ColiMatrix *matrix;
  const ColiSource *source;
  uint64_t *sample; // or NULL. It gets coli_weight_sample of the matrix.
} ColiResident;

// What a matrix takes of a budget. The planner counts the same.
static inline int64_t coli_vram_bytes(const ColiSource *source) {
  return coli_round_up(coli_source_bytes(source) + 16, COLI_GPU_ALIGNMENT);
}

// Gives the matrices their shapes and addresses, from the first on and `together` at a time, and answers how many got
// them. If that is not all, `error` says why.
int64_t coli_vram_allot(ColiVram *vram, const ColiResident *residents, int64_t count, int64_t together,
                        const char *purpose, ColiError *error);
// Reads matrices that have their addresses. None of them is ever whole in RAM unless it is small.
bool coli_vram_load(ColiVram *vram, const ColiLoader *loader, const ColiResident *residents, int64_t count,
                    ColiError *error);
void coli_vram_free(ColiVram *vram);
