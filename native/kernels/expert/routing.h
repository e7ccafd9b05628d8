// What happens between a layer's router and its experts: trimming its routes, and guessing the next layer's.
#pragma once

#include "kernels/router/route.h"
#include "runtime/storage/expert_store.h"

// How the routes were chosen. Without a `weight`, the layer takes no part in look-ahead.
typedef struct {
  const float *in; // [rows][weight's columns]
  const ColiMatrix *weight;
  const float *bias; // on the logits, or NULL
  ColiScoring scoring;
} ColiRouter;

enum { COLI_TRIMMED = -1 };

// Sets the expert of the routes that the store's options drop to COLI_TRIMMED. With `renormalise`, the others share
// their weight.
void coli_trim_routes(ColiExpertStore *store, ColiRoute *routes, int64_t rows, int64_t top_k, bool renormalise)
    COLI_KERNEL(coli_trim_routes);
// Gives this layer's input to the next layer's router, and has the store prefetch its choice. A residual stream changes
// slowly, so that is mostly right. A router is known once its layer has run. Overwrites run->packed.
void coli_look_ahead(const ColiRun *run, ColiExperts *experts, const ColiRouter *router) COLI_KERNEL(coli_look_ahead);
