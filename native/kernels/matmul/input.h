// A matrix's input rows, in the form that its kernel reads: float32, or rounded to int8 once and shared.
#pragma once

#include "runtime/model/run.h"

// 128 activations. Each block of 32 has the sum of its codes, which takes the weights' zero point back out.
typedef struct {
  int8_t codes[COLI_PACKED_COLUMNS];
  int32_t sums[4];
  float scales[4];
} ColiPacked;
_Static_assert(sizeof(ColiPacked) == COLI_PACKED_BYTES, "the planner counts records of this size");

// The form follows the weights: int4 tiles have one float scale for 128 columns, int8 tiles one for 32. So has MXFP4,
// whose bytes hold pairs of columns: its records have the even columns first, then the odd ones.
typedef enum { COLI_INPUT_FLOAT, COLI_INPUT_BY_32, COLI_INPUT_BY_128, COLI_INPUT_PAIRS } ColiInputForm;

typedef struct {
  ColiInputForm form;
  const char *rows;
  int64_t row_bytes;
} ColiInput;

static inline ColiInputForm coli_input_form(const ColiRun *run, const ColiMatrix *matrix) {
  if (!run->exact && matrix->format == COLI_SCALED_FP4) return COLI_INPUT_PAIRS;
  if (run->exact || !coli_is_tiled(matrix->format)) return COLI_INPUT_FLOAT;
  return matrix->format == COLI_INT4 ? COLI_INPUT_BY_128 : COLI_INPUT_BY_32;
}

static inline int64_t coli_input_row_bytes(ColiInputForm form, int64_t columns) {
  return form == COLI_INPUT_FLOAT ? columns * (int64_t)sizeof(float)
                                  : coli_ceil_div(columns, COLI_PACKED_COLUMNS) * COLI_PACKED_BYTES;
}

static inline ColiInput coli_float_input(const float *in, int64_t columns) {
  return (ColiInput){COLI_INPUT_FLOAT, (const char *)in, coli_input_row_bytes(COLI_INPUT_FLOAT, columns)};
}

// Rounds up to 128 values into one record; the rest of it is zero.
void coli_pack(ColiPacked *packed, const float *values, int64_t count, ColiInputForm form) COLI_KERNEL(coli_pack);
// `in` is [run->rows][matrix->columns]. A packed result lives in run->packed until the next call.
ColiInput coli_input_for(const ColiRun *run, const ColiMatrix *matrix, const float *in) COLI_KERNEL(coli_input_for);
