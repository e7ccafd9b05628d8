#include "kernels/residual/embed.h"

#include "kernels/matmul/recode.h"
#include "kernels/rows.h"

typedef struct {
  float *out;
  const ColiMatrix *table;
  const int32_t *tokens;
} Embedding;

static void embed_row(const Embedding *job, int64_t row) {
  coli_decode_row(job->out + row * job->table->columns, job->table, job->tokens[row], 0, job->table->columns);
}
COLI_ROW_TASK(embed_rows, embed_row)

void coli_embed(ColiRun *run, float *out, const ColiMatrix *table) {
  coli_for_rows(run, run->rows, table->columns, embed_rows, &(Embedding){out, table, run->tokens});
}

void coli_splice(ColiRun *run, float *x, int64_t width) {
  for (int64_t row = 0; row < run->rows; row++) {
    if (run->embedded[row]) memcpy(x + row * width, run->embedded[row], (size_t)width * sizeof *x);
  }
}

void coli_keep_outputs(ColiRun *run, int64_t count, const ColiCarried *carried) {
  for (int32_t row = 0; row < run->output_count; row++) {
    int32_t from = run->outputs[row];
    if (from == row) continue;
    for (const ColiCarried *rows = carried; rows < carried + count; rows++) {
      memcpy(rows->x + row * rows->width, rows->x + from * rows->width, (size_t)rows->width * sizeof(float));
    }
    run->tokens[row] = run->tokens[from];
    run->positions[row] = run->positions[from];
    if (run->embedded) run->embedded[row] = run->embedded[from];
    run->outputs[row] = row;
  }
  run->rows = run->output_count;
  run->span_count = 0;
}
