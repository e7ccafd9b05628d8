#include "kernels/tower/cells.h"

#include "kernels/matmul/recode.h"
#include "kernels/rows.h"

typedef struct {
  float *out;
  const float *in;
  ColiFold fold;
  int64_t width;
} Folding;

// Copies a line of a box at a time.
static void fold_row(const Folding *job, int64_t row) {
  const ColiFold *fold = &job->fold;
  int64_t boxes = fold->side / fold->fold_side, line = fold->fold_side * fold->channels;
  const float *from = job->in + row * job->width;
  for (int64_t frame = 0; frame < fold->frames; frame++) {
    for (int64_t y = 0; y < fold->side; y++) {
      for (int64_t across = 0; across < boxes; across++, from += line) {
        int64_t box = (frame / fold->fold_frames * boxes + y / fold->fold_side) * boxes + across;
        int64_t to = (box * fold->fold_frames + frame % fold->fold_frames) * fold->fold_side + y % fold->fold_side;
        memcpy(job->out + row * job->width + to * line, from, (size_t)line * sizeof *from);
      }
    }
  }
}
COLI_ROW_TASK(fold_rows, fold_row)

void coli_fold_cells(ColiRun *run, float *out, const float *in, ColiFold fold) {
  int64_t width = fold.frames * fold.side * fold.side * fold.channels;
  coli_for_rows(run, run->rows, width, fold_rows, &(Folding){out, in, fold, width});
}

typedef struct {
  float *out;
  const float *in;
  const ColiMatrix *table;
  int64_t bands, levels;
} Levels;

enum { PIECE = 1024 };

static void embed_row(const Levels *job, int64_t row) {
  int64_t width = job->table->columns;
  float *out = job->out + row * width, piece[PIECE];
  memset(out, 0, (size_t)width * sizeof *out);
  for (int64_t band = 0; band < job->bands; band++) {
    int64_t entry = band * job->levels + (int64_t)job->in[row * job->bands + band];
    for (int64_t first = 0; first < width; first += PIECE) {
      int64_t count = coli_min(PIECE, width - first);
      coli_decode_row(piece, job->table, entry, first, count);
      for (int64_t i = 0; i < count; i++) out[first + i] += piece[i];
    }
  }
}
COLI_ROW_TASK(embed_rows, embed_row)

void coli_embed_levels(ColiRun *run, float *out, const float *in, const ColiMatrix *table, int64_t bands) {
  int64_t levels = table->rows / bands;
  for (int64_t i = 0; i < run->rows * bands; i++) {
    if (in[i] >= 0 && in[i] < (float)levels) continue;
    coli_fail(run->error, COLI_ERROR_FORMAT, "A band has the level %g, but this tower's go from 0 to %lld.",
              (double)in[i], (long long)levels - 1);
    return;
  }
  coli_for_rows(run, run->rows, bands * table->columns, embed_rows, &(Levels){out, in, table, bands, levels});
}
