// A batch's work at one layer of experts. A pick is one route of one row: row x top_k + the route's number.
#pragma once

#include "kernels/expert/gated.h"
#include "runtime/storage/expert_store.h"

typedef struct {
  ColiExperts *experts;
  const float *in; // [rows][width]
  int64_t top_k, width;
  ColiActivation activation;
  ColiBiases biases; // the first expert's
  // Expert e has sorted picks starts[e] to starts[e + 1]. Trimmed ones come before them all.
  const int32_t *starts, *sorted_picks, *sorted_rows;
  void *inner;    // coli_inner_row_bytes for each sorted pick
  float *results; // [picks][width], not yet weighted
} ColiPicks;

static inline ColiBiases coli_expert_biases(const ColiPicks *picks, int64_t expert, int64_t inner) {
  ColiBiases biases = picks->biases;
  if (!biases.gate) return biases;
  biases.gate += expert * 2 * inner;
  biases.up += expert * 2 * inner;
  biases.down += expert * picks->width;
  return biases;
}

// Writes the results of the experts that the store was asked for, as they arrive.
void coli_run_picks(ColiRun *run, const ColiPicks *picks) COLI_KERNEL(coli_run_picks);
