// The kernel table. A kernel's rows are in NAME.cases.c, beside it, and `coli kernels` runs them all.
//
//   COLI_CASES(coli_scale, 1e-6, (rows, width), {1, 3}, {70, 523}, COLI_BENCH(512, 4096)) {
//     COLI_CALL(run, case_outputs(s.rows * s.width), s.width, 0.5);
//   }
//
// The arguments are the kernel, its tolerance, the names of a row's sizes, and the rows. The first size is the number
// of rows in the batch `run`, and sizes left out are 0. The body runs for each row `s`, on each instruction set and
// with several numbers of threads. It gets the same buffers, with the same values, every time.
//
// An output may differ from the portable one by the tolerance times its buffer's largest value. Integers may not
// differ, nor may anything with the number of threads.
#pragma once

#include <math.h>

#include "runtime/model/isa.h"
#include "runtime/model/run.h"
#include "runtime/storage/expert_store.h"
#include "runtime/storage/table.h"

// A row that is timed rather than compared.
#define COLI_BENCH(...)                                                                                                \
  { __VA_ARGS__, .timed = true }

// clang-format off
// Rows and widths: under, at and over every vector's width, and enough for several tasks. Further sizes follow them.
#define COLI_WIDTHS(...)                                                                                               \
  {1, 1, __VA_ARGS__}, {2, 3, __VA_ARGS__}, {3, 4, __VA_ARGS__}, {1, 8, __VA_ARGS__}, {3, 16, __VA_ARGS__},            \
  {2, 17, __VA_ARGS__}, {5, 64, __VA_ARGS__}, {3, 67, __VA_ARGS__}, {70, 523, __VA_ARGS__}

// Gives the macro `ROWS` each format of a matrix.
#define COLI_EACH_FORMAT(ROWS)                                                                                         \
  ROWS(COLI_F32), ROWS(COLI_F16), ROWS(COLI_BF16), ROWS(COLI_INT8), ROWS(COLI_INT4), ROWS(COLI_SCALED_FP8),            \
  ROWS(COLI_SCALED_FP4), ROWS(COLI_SCALED_INT8), ROWS(COLI_SCALED_INT4)
// clang-format on

// Calls the kernel. Only this is timed.
#define COLI_CALL(...) (case_start_clock(), kernel(__VA_ARGS__), case_stop_clock())

// Seeded values between -2 and 2, which the kernel must leave alone.
const float *case_inputs(int64_t count);
// Seeded whole numbers from 0 to under `below`.
const int64_t *case_numbers(int64_t count, int64_t below);
// Seeded weights that keep an input's size.
const ColiMatrix *case_matrix(ColiFormat format, int64_t rows, int64_t columns);
ColiExperts *case_experts(ColiFormat format, int64_t count, int64_t width, int64_t inner);
const ColiTable *case_table(int64_t rows, int64_t width);
// Memory that nothing compares.
void *case_scratch(int64_t bytes);

// These are compared after the call. The floats start as seeded values, so they also serve a kernel that works in
// place.
float *case_outputs(int64_t count);
int32_t *case_integer_outputs(int64_t count);
void *case_route_outputs(int64_t count);
// Seeded state for each session, sized as the binder does it. It is F16 where `run->exact` is false and the extent
// allows.
const ColiState *case_state(ColiStateExtent extent, int64_t entry_values, int64_t entry_tokens, int64_t window);

// Room for what a plain reference gives for each of those outputs. Every instruction set is then held to that too.
double *case_reference(const float *outputs);

// The batch continues a session of this many tokens. A third of a compared batch begins a second session. Call it
// first.
void case_past(int64_t tokens);
// For the rows that the table's tolerance doesn't suit.
void case_tolerance(double tolerance);
// The work of one call. By default it has no multiply-adds, and moves each input and output once.
void case_macs(int64_t count);
void case_bytes(int64_t count);

// Two rows in every seven are then a tower's. Their values aren't there to be read.
static inline void case_media_rows(ColiRun *run) {
  static const float unread;
  run->embedded = case_scratch(run->rows * (int64_t)sizeof *run->embedded);
  for (int64_t row = 0; row < run->rows; row++) run->embedded[row] = row % 7 < 2 ? &unread : NULL;
}

enum { CASE_VOCABULARY = 50 }; // of `run->tokens`

// The rest is how the macros work.
typedef struct ColiCases {
  const char *kernel, *file, *size_names;
  double tolerance;
  const void *rows; // [row_count] { int64_t sizes[size_count], timed; }
  int64_t row_count, size_count;
  void (*call)(ColiRun *run, const void *row, int isa);
  struct ColiCases *next;
} ColiCases;

void case_register(ColiCases *cases);
void case_start_clock(void);
void case_stop_clock(void);

#define COLI_UNWRAP(...) __VA_ARGS__
// The header's own declaration stands for the portable symbol, so the others take its type.
#define COLI_CASES(name, tolerance, size_names, ...)                                                                   \
  typedef struct {                                                                                                     \
    int64_t COLI_UNWRAP size_names, timed;                                                                             \
  } name##_sizes;                                                                                                      \
  COLI_PER_ISA(__typeof__(name), name);                                                                                \
  static void name##_body(ColiRun *run, name##_sizes s, name##_type *kernel);                                          \
  static void name##_call(ColiRun *run, const void *row, int isa) {                                                    \
    name##_body(run, *(const name##_sizes *)row, name##_by_isa[isa]);                                                  \
  }                                                                                                                    \
  __attribute__((constructor)) static void name##_register(void) {                                                     \
    static const name##_sizes rows[] = {__VA_ARGS__};                                                                  \
    static ColiCases cases = {#name, __FILE__,         #size_names,          tolerance,                                \
                              rows,  COLI_COUNT(rows), sizeof *rows / 8 - 1, name##_call};                             \
    case_register(&cases);                                                                                             \
  }                                                                                                                    \
  static void name##_body(__attribute__((unused)) ColiRun *run, name##_sizes s, name##_type *kernel)
