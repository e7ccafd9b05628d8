// Gives memory to what a binder has checked. `purpose` is for the error if there is none.
#pragma once

#include "runtime/model/binder.h"

// Training moves every weight, so the start of each tensor tells models apart at no cost.
enum { COLI_SAMPLE_BYTES = 4096 };
static inline uint64_t coli_weight_sample(const void *memory, int64_t bytes) {
  return coli_hash(0, memory, coli_min(bytes, COLI_SAMPLE_BYTES));
}

int64_t coli_integer_bytes(const ColiIntegers *integers);
// Room for one row of the widest matrix's input, as int8.
int64_t coli_packed_row_bytes(const ColiBinder *binder);
bool coli_load_weights(const ColiBinder *binder, ColiLoader *loader, ColiArena *arena, const char *purpose,
                       ColiError *error);
// Each buffer gets room for so many of the binder's chunks.
bool coli_place_scratch(const ColiBinder *binder, int64_t chunks, ColiArena *arena, const char *purpose,
                        ColiError *error);
