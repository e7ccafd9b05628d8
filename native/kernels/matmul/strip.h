// The unit of every matrix product: up to 64 outputs for up to 128 tokens, on one thread.
//
// One thread computes an output whole, and each format adds its terms in one fixed order whatever the number of
// tokens. That is why threads, batches and chunks cannot change a bit.
#pragma once

#include "kernels/matmul/input.h"

enum { COLI_STRIP_ROWS = 64, COLI_STRIP_TOKENS = 128 };

typedef float ColiStripRow[COLI_STRIP_ROWS]; // one token's outputs

typedef struct {
  ColiInputForm form;
  int count;
  const void *rows[COLI_STRIP_TOKENS];
} ColiTokens;

// Tokens `first` onward, of `count`, through `indices` unless that is NULL.
static inline void coli_gather_tokens(ColiTokens *tokens, ColiInput input, const int32_t *indices, int64_t first,
                                      int64_t count) {
  tokens->form = input.form;
  tokens->count = (int)coli_min(COLI_STRIP_TOKENS, count - first);
  for (int i = 0; i < tokens->count; i++)
    tokens->rows[i] = input.rows + (indices ? indices[first + i] : first + i) * input.row_bytes;
}

// out[token][i] = matrix[row + i] . token. `row` is a multiple of 16; outputs past the matrix's end are unspecified.
void coli_strip(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens)
    COLI_KERNEL(coli_strip);

// What coli_strip chooses between.
typedef struct {
  const ColiTile *tiles; // [panels][tiles_per_panel]
  int64_t tiles_per_panel;
  int panels;
} ColiPanels;

void coli_strip_float(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens)
    COLI_KERNEL(coli_strip_float);
void coli_strip_scaled(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens)
    COLI_KERNEL(coli_strip_scaled);
void coli_strip_fp4(ColiStripRow *out, const ColiMatrix *matrix, int64_t row, const ColiTokens *tokens)
    COLI_KERNEL(coli_strip_fp4);
// These three add to `out`.
void coli_panels_int4(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) COLI_KERNEL(coli_panels_int4);
void coli_panels_int8(ColiStripRow *out, ColiPanels weights, const ColiTokens *tokens) COLI_KERNEL(coli_panels_int8);
void coli_panels_exact(ColiStripRow *out, ColiPanels weights, const ColiMatrix *matrix, const ColiTokens *tokens)
    COLI_KERNEL(coli_panels_exact);
