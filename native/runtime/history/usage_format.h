// Colibrì's .coli_usage: records of three decimal numbers, "layer expert count", after "-1 layers experts" and
// "-2 version engine". Its older forms are the same without those two, and "IKU1" with a dense table of uint32.
#pragma once

#include "runtime/base/error.h"

// A table of counts is [layers + 1][experts]. Its last row is a draft head's, and is kept while that is off.
typedef struct {
  int64_t layers, experts;
  uint32_t engine;
  int64_t widths[COLI_MAX_LAYERS + 1]; // the experts of each row; 0 for a dense layer
} ColiUsageShape;

static inline int64_t coli_usage_cells(const ColiUsageShape *shape) { return (shape->layers + 1) * shape->experts; }

static inline uint32_t coli_usage_sum(uint32_t count, uint64_t more) {
  return more < UINT32_MAX - count ? count + (uint32_t)more : UINT32_MAX;
}

uint32_t coli_usage_engine(const char *name);
// Adds a file's counts to the table, or none if it is damaged or another model's. `any_engine` accepts another's whose
// dimensions don't differ. `path` is for the message.
bool coli_usage_parse(const ColiUsageShape *shape, const char *path, const char *data, int64_t bytes, bool any_engine,
                      uint32_t *counts, ColiError *error);
// Released with free(). A table of zeros has no bytes.
char *coli_usage_print(const ColiUsageShape *shape, const uint32_t *counts, int64_t *bytes, ColiError *error);
