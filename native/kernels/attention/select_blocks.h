// An indexer whose heads each choose their own blocks of consecutive tokens.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  const float *q;        // [rows][heads][the keys' width]
  const ColiState *keys; // an entry a token
  int64_t heads;
  int64_t tokens; // in a block
  int64_t keep;   // blocks, at most COLI_MAX_SELECTED
  int64_t local;  // of those, the latest ones, which are always kept
} ColiBlockIndexing;

// A block's score is the largest q . key of its visible tokens; ties go to the earlier block. `lists` is
// [rows][heads][1 + keep x tokens]: a count, and then the visible tokens of the kept blocks, ascending.
void coli_select_blocks(ColiRun *run, int32_t *lists, ColiBlockIndexing indexing) COLI_KERNEL(coli_select_blocks);
