// Latent attention without expanding the cache. A head's keys are K c and its values V c, for a latent c; so the
// query is multiplied by K instead, and V is applied once, to the attended latent.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  const ColiMatrix *up; // [heads] { K [key_dim][rank], V [value_dim][rank] }, in a float format
  int64_t heads, key_dim, value_dim;
  int64_t slice; // values of a key that bypass the latent; they follow it in the cache
} ColiLatent;

// [rows][heads][key_dim + slice] to [rows][heads][rank + slice]
void coli_latent_queries(ColiRun *run, float *out, const float *q, ColiLatent latent) COLI_KERNEL(coli_latent_queries);
// [rows][heads][rank] to [rows][heads][value_dim]
void coli_latent_values(ColiRun *run, float *out, const float *attended, ColiLatent latent)
    COLI_KERNEL(coli_latent_values);
