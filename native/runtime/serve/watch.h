// Ends an engine whose parent has died. One that is loading exits at once. One that is serving has its pass cut short,
// and a few seconds to end its turns, which saves its history.
#pragma once

#include "runtime/base/error.h"

typedef struct {
  atomic_bool serving, orphaned;
  ColiError pass; // the error of the forward pass that is running
} ColiWatch;

extern ColiWatch coli_watch;

// Starts a thread that lasts as long as the process.
bool coli_watch_parent(ColiError *error);
