// Rows that are made of cells: the pixels of a patch, or the bands of a frame.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  int64_t frames, side, channels; // a row is [frames][side][side][channels]
  int64_t fold_frames, fold_side; // of a box
} ColiFold;

// Reorders each row so that the cells of a box lie together. Boxes, and the cells in each, keep the row's order.
void coli_fold_cells(ColiRun *run, float *out, const float *in, ColiFold fold) COLI_KERNEL(coli_fold_cells);

// out[row] = the sum of a row of `table`, [bands][levels], for each band. `in` is [rows][bands], each a level.
void coli_embed_levels(ColiRun *run, float *out, const float *in, const ColiMatrix *table, int64_t bands)
    COLI_KERNEL(coli_embed_levels);
