// Twins of the kernels through which rows enter and leave a pass.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/residual/embed.h"
#include "kernels/residual/hidden.h"
#include "runtime/vulkan/products.h"

extern const ColiShader coli_shader_whole_embed, coli_shader_whole_keep;
extern __typeof__(coli_keep_outputs) coli_keep_outputs_portable;

void coli_embed(ColiRun *run, float *out, const ColiMatrix *table) {
  ColiWhole *whole = coli_whole_of(run);
  ColiPlace tokens = coli_own_place(whole, COLI_TOKENS);
  coli_send(whole, tokens, run->tokens, run->rows * (int64_t)sizeof *run->tokens);
  ColiEmbedPush push = {.outputs = coli_writes(whole, out),
                        .table = table->address,
                        .tokens = coli_uses(whole, tokens.region, false),
                        .count = run->rows,
                        .rows = table->rows,
                        .columns = table->columns,
                        .group = table->group};
  coli_record_threads(whole, &coli_shader_whole_embed, coli_matrix_layout(table), &push, sizeof push,
                      run->rows * table->columns);
}

// An item's rows lie together, so they go in one copy.
void coli_splice(ColiRun *run, float *x, int64_t width) {
  ColiWhole *whole = coli_whole_of(run);
  for (int64_t row = 0, count; row < run->rows; row += count) {
    const float *first = run->embedded[row];
    for (count = 1; first && row + count < run->rows && run->embedded[row + count] == first + count * width;) count++;
    if (first) coli_send(whole, coli_place_for(whole, x + row * width), first, count * width * (int64_t)sizeof *x);
  }
}

void coli_keep_outputs(ColiRun *run, int64_t count, const ColiCarried *carried) {
  ColiWhole *whole = coli_whole_of(run);
  ColiPlace kept = coli_own_place(whole, COLI_KEPT_ROWS);
  bool moves = run->output_count > 0 && run->outputs[run->output_count - 1] >= run->output_count;
  if (moves) coli_send(whole, kept, run->outputs, run->output_count * (int64_t)sizeof *run->outputs);
  for (const ColiCarried *rows = carried; moves && rows < carried + count; rows++) {
    ColiKeepPush push = {coli_writes(whole, rows->x), coli_uses(whole, kept.region, false), run->output_count,
                         rows->width};
    coli_record_threads(whole, &coli_shader_whole_keep, 0, &push, sizeof push, rows->width);
  }
  coli_keep_outputs_portable(run, 0, carried);
}

void coli_give_hidden(ColiRun *run, const float *x, int64_t width) {
  ColiWhole *whole = coli_whole_of(run);
  coli_fetch(whole, coli_place_for(whole, x),
             (ColiDelivery){.to = run->hidden, .bytes = run->rows * width * (int64_t)sizeof *x});
}

void coli_take_hidden(ColiRun *run, float *out, int64_t width) {
  ColiWhole *whole = coli_whole_of(run);
  coli_send(whole, coli_place_for(whole, out), run->hidden, run->rows * width * (int64_t)sizeof *out);
}
