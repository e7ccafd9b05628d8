// An indexer: it scores a cache of small keys, so that attention reads only the best of its own entries.
#pragma once

#include "runtime/model/run.h"

// A row of a selection is a count, and then that many indices, ascending.
typedef struct {
  int32_t *rows;
  int64_t width;
} ColiSelection;

typedef struct {
  const float *q;       // [rows][heads][the keys' width]
  const float *weights; // [rows][heads], or NULL for ones
  const ColiState *keys;
  int64_t heads, keep;
  bool as_tokens; // list the tokens of the chosen groups, and those of the open group, rather than the entries
  // With `block` entries to a block (at most COLI_STRIP_ROWS), whole blocks are kept: the newest, and those with the
  // best entries. With `candidates` too, rows of such a selection, single entries are kept from inside those blocks;
  // keys are then at most COLI_MAX_SHARED_KEY wide.
  int64_t block;
  const int32_t *candidates;
  int64_t candidates_width;
} ColiIndexing;

// Keeps the visible entries with the largest sums over heads of weight x relu(q . key); ties go to the earlier entry.
void coli_select(ColiRun *run, ColiSelection selection, ColiIndexing indexing) COLI_KERNEL(coli_select);
// Lists every token up to the row's own. The selection must have room for the whole context.
void coli_select_all(ColiRun *run, ColiSelection selection) COLI_KERNEL(coli_select_all);
