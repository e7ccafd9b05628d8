// What computes some of a store's experts in its place: GPUs, or the other ranks of a cluster. It holds their weights,
// so the store never reads or caches them. An engine has at most one.
#pragma once

#include "kernels/expert/picks.h"

struct ColiDelegate {
  // Starts on the picks of its experts and returns, so that the store's own are read and computed meanwhile.
  void (*begin)(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks);
  // Waits until their rows of the results are written, or sets the run's error. It follows every `begin`, error or not.
  void (*finish)(ColiDelegate *delegate, ColiRun *run, const ColiPicks *picks);
  void (*close)(ColiDelegate *delegate);
};
