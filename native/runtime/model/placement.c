#include "runtime/model/placement.h"

int64_t coli_integer_bytes(const ColiIntegers *integers) {
  return coli_shape_size(&integers->tensor->shape) * (int64_t)sizeof(int64_t);
}

bool coli_load_weights(const ColiBinder *binder, ColiLoader *loader, ColiArena *arena, const char *purpose,
                       ColiError *error) {
  for (int64_t i = 0; i < binder->weights.count; i++) {
    const ColiWeight *weight = &binder->weights.items[i];
    if (!weight->only_on_device) coli_arena_reserve(arena, coli_source_bytes(&weight->source));
  }
  for (int64_t i = 0; i < binder->integers.count; i++)
    coli_arena_reserve(arena, coli_integer_bytes(&binder->integers.items[i]));
  if (!coli_arena_commit(arena, purpose, error)) return false;
  for (int64_t i = 0; i < binder->integers.count; i++) {
    int64_t *values = coli_arena_take(arena, coli_integer_bytes(&binder->integers.items[i]));
    if (!coli_integers_load(binder->integers.items[i].tensor, values, error)) return false;
    *binder->integers.items[i].values = values;
  }
  for (int64_t i = 0; i < binder->tables.count; i++) binder->tables.items[i]->loader = loader;
  for (int64_t i = 0; i < binder->weights.count; i++) {
    ColiWeight *weight = &binder->weights.items[i];
    if (weight->only_on_device) continue;
    int64_t bytes = coli_source_bytes(&weight->source);
    void *memory = coli_arena_take(arena, bytes);
    if (!coli_source_load(loader, &weight->source, memory, error)) return false;
    weight->sample = coli_weight_sample(memory, bytes);
    if (weight->matrix && weight->matrix->address) {
      weight->matrix->data = memory;
    } else if (weight->matrix) {
      *weight->matrix = coli_source_matrix(&weight->source, memory);
    }
    if (weight->vector) *weight->vector = memory;
  }
  return true;
}

int64_t coli_packed_row_bytes(const ColiBinder *binder) {
  return coli_ceil_div(binder->widest_input, COLI_PACKED_COLUMNS) * COLI_PACKED_BYTES;
}

bool coli_place_scratch(const ColiBinder *binder, int64_t chunks, ColiArena *arena, const char *purpose,
                        ColiError *error) {
  const ColiBuffer *buffers = binder->scratch.items;
  for (int64_t i = 0; i < binder->scratch.count; i++)
    coli_arena_reserve(arena, coli_size_mul(buffers[i].bytes, chunks));
  if (!coli_ok(error) || !coli_arena_commit(arena, purpose, error)) return false;
  for (int64_t i = 0; i < binder->scratch.count; i++) {
    void *memory = coli_arena_take(arena, buffers[i].bytes * chunks);
    memcpy(buffers[i].pointer, &memory, sizeof memory);
  }
  return true;
}
