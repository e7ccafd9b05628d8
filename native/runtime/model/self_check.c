// Oracle cases run in float32, so they never reach the integer kernels. This does, on inputs that round to int8 without
// loss, so that no model's sensitivity has a say.
#include "runtime/model/self_check.h"

#include <math.h>

#include "kernels/matmul/linear.h"
#include "runtime/base/memory.h"
#include "runtime/model/isa.h"

// More than one strip and tile, and no multiple of either.
enum { ROWS = 83, COLUMNS = 300, MOST_TOKENS = 41, RECORDS = 3 };

typedef void Linear(ColiRun *run, const float *in, int64_t count, const ColiProjection *projections);
COLI_PER_ISA(Linear, coli_linear);

typedef struct {
  float weights[ROWS * COLUMNS], in[MOST_TOKENS * COLUMNS];
  float original[MOST_TOKENS * ROWS], exact[MOST_TOKENS * ROWS], fast[MOST_TOKENS * ROWS];
  int32_t packed[MOST_TOKENS * RECORDS * COLI_PACKED_BYTES / 4];
} Buffers;

// From -127 to 127.
static float next_value(uint32_t *seed) {
  *seed = *seed * 1664525u + 1013904223u;
  return (float)((int32_t)((*seed >> 16) % 255) - 127);
}

// A NaN counts as infinitely far.
static double distance(const float *got, const float *wanted, int64_t count) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < count; i++) {
    error += ((double)got[i] - wanted[i]) * ((double)got[i] - wanted[i]);
    size += (double)wanted[i] * wanted[i];
  }
  return error / size >= 0 ? sqrt(error / size) : INFINITY;
}

static ColiKernelErrors measure(int isa, ColiRun run, Buffers *b, const ColiMatrix *quantised) {
  uint32_t seed = 1;
  for (int i = 0; i < ROWS * COLUMNS; i++) b->weights[i] = next_value(&seed) / 127;
  for (int i = 0; i < MOST_TOKENS * COLUMNS; i++) b->in[i] = i % COLUMNS % 32 ? next_value(&seed) : 127;
  ColiMatrix original = {.format = COLI_F32, .rows = ROWS, .columns = COLUMNS, .data = b->weights};
  coli_isa_recode(isa)(quantised, &original);

  ColiKernelErrors worst = {0};
  for (run.rows = 1; run.rows <= MOST_TOKENS; run.rows++) {
    run.exact = true;
    coli_linear_by_isa[isa](&run, b->in, 2,
                            (ColiProjection[]){{b->original, &original, NULL}, {b->exact, quantised, NULL}});
    run.exact = false;
    coli_linear_by_isa[isa](&run, b->in, 1, &(ColiProjection){b->fast, quantised, NULL});
    worst.kernel = fmax(worst.kernel, distance(b->fast, b->exact, run.rows * ROWS));
    worst.rounding = fmax(worst.rounding, distance(b->exact, b->original, run.rows * ROWS));
  }
  return worst;
}

ColiKernelErrors coli_check_integer_kernels(int isa, ColiFormat format, ColiError *error) {
  ColiMatrix quantised = {.format = format, .rows = ROWS, .columns = COLUMNS};
  ColiKernelErrors errors = {0};
  ColiArena arena = {0};
  ColiPool *pool = coli_pool_start(1, error);
  coli_arena_reserve(&arena, sizeof(Buffers));
  coli_arena_reserve(&arena, coli_matrix_bytes(&quantised));
  if (pool && coli_arena_commit(&arena, "checking the kernels", error)) {
    Buffers *buffers = coli_arena_take(&arena, sizeof(Buffers));
    quantised.data = coli_arena_take(&arena, coli_matrix_bytes(&quantised));
    errors = measure(isa, (ColiRun){.pool = pool, .error = error, .packed = buffers->packed}, buffers, &quantised);
  }
  coli_arena_free(&arena);
  coli_pool_stop(pool);
  return errors;
}
