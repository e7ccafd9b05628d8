// What computes some of a store's experts in its place: GPUs, or the other ranks of a cluster. It holds their weights,
// so the store never reads or caches them. An engine has at most one.
#pragma once

#include <stdio.h>

#include "kernels/expert/picks.h"

struct ColiDelegate {
  // Starts on the picks of its experts and returns, so that the store's own are read and computed meanwhile.
  void (*begin)(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks);
  // Waits until their rows of the results are written, or sets the run's error. It follows every `begin`, error or not.
  void (*finish)(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks);
  void (*close)(ColiDelegate *delegate);

  // The rest is for a delegate whose holders have stores of their own, and is NULL otherwise.
  // These two pass on coli_experts_prefetch and coli_store_pin.
  void (*foresee)(ColiDelegate *delegate, const ColiExperts *layer, const int32_t *guesses, int64_t ranks, int64_t rows,
                  bool whole_batch);
  void (*pin)(ColiDelegate *delegate, int64_t bytes);
  // Between passes: asks the holders for what the next two answer. `layer` is a place in the store.
  void (*survey)(ColiDelegate *delegate);
  ColiTier (*tier)(const ColiDelegate *delegate, int64_t layer, int64_t expert);
  // Fields of DONE, each after a space.
  void (*describe)(const ColiDelegate *delegate, FILE *output);
};
