#pragma once

#include "runtime/model/run.h"

// out[row] = table[token of the row]
void coli_embed(ColiRun *run, float *out, const ColiMatrix *table) COLI_KERNEL(coli_embed);
// x[row] = its tower's output, for the rows of an image or a sound.
void coli_splice(ColiRun *run, float *x, int64_t width) COLI_KERNEL(coli_splice);

typedef struct {
  float *x; // [rows][width]
  int64_t width;
} ColiCarried;

// Narrows the batch to the rows that want logits, once no state depends on the others.
void coli_keep_outputs(ColiRun *run, int64_t count, const ColiCarried *carried) COLI_KERNEL(coli_keep_outputs);
