#pragma once

#include "runtime/model/run.h"

// out[row] = table[token of the row]
void coli_embed(ColiRun *run, float *out, const ColiMatrix *table) COLI_KERNEL(coli_embed);
// Narrows the batch to the rows that want logits, once no state depends on the others. `x` is [rows][width].
void coli_keep_outputs(ColiRun *run, float *x, int64_t width) COLI_KERNEL(coli_keep_outputs);
