// For towers whose patches come line by line, and whose sides need not be whole numbers of squares.
#pragma once

#include "runtime/model/run.h"

// Makes a row of each square of `side` x `side` patches, [channels][side][side], with zeros beyond the grid's edges.
// From here on, the pass has a row for each square.
void coli_gather_squares(ColiRun *run, float *out, const float *in, int64_t side, int64_t channels)
    COLI_KERNEL(coli_gather_squares);

typedef struct {
  const float *start, *line_end, *end; // [width]
  int64_t side, width;
} ColiFrame;

// Puts learned rows before the squares, after each line of them, and at the end. The pass then has all those rows,
// which must be as many as the item's layout has.
void coli_frame_lines(ColiRun *run, float *out, const float *in, ColiFrame frame) COLI_KERNEL(coli_frame_lines);
