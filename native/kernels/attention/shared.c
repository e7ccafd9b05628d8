// A task takes some heads of one row. It gathers the row's entries a segment at a time, widened to float32, and
// multiplies all its heads with each segment, so an entry that isn't selected is never read.
#include "kernels/attention/shared.h"

#include <math.h>

#include "kernels/attention/entries.h"
#include "kernels/matmul/blend.h"
#include "kernels/matmul/strip.h"
#include "kernels/recurrent/history.h"
#include "kernels/simd.h"

enum { SEGMENT = COLI_STRIP_ROWS };

typedef struct {
  const ColiRun *run;
  float *out;
  const float *q;
  ColiSharedKeys keys;
  int64_t task_heads;
} Attention;

typedef struct {
  const ColiSpan *span;
  int64_t oldest, recent, total; // the window's first position and length; those and the entries
  const int32_t *selected;
} Sources;

static Sources sources_of(const Attention *job, int64_t row) {
  const ColiSharedKeys *keys = &job->keys;
  int64_t position = job->run->positions[row], recent = coli_min(keys->window, position + 1);
  const int32_t *selection = keys->selection ? keys->selection + row * keys->selection_width : NULL;
  int64_t entries = selection ? selection[0] : keys->cache ? coli_entries_visible(keys->cache, position) : 0;
  return (Sources){coli_span_of(job->run, row), position + 1 - recent, recent, recent + entries,
                   selection ? selection + 1 : NULL};
}

static void gather(float *out, const ColiSharedKeys *keys, const Sources *sources, int64_t index) {
  int64_t width = keys->key_width, entry = index - sources->recent;
  if (entry < 0) {
    memcpy(out, coli_row_at(sources->span, keys->history, keys->recent, sources->oldest + index),
           (size_t)width * sizeof *out);
    return;
  }
  const void *stored =
      coli_state_entry(sources->span, keys->cache, sources->selected ? sources->selected[entry] : entry);
  for (int64_t i = 0; i < width; i += LANES)
    vstore_first(out + i, vload_as(keys->cache->format, stored, i, width - i), width - i);
}

typedef struct {
  float largest, total;
} Softmax;

// Turns scores into weights, and rescales what was summed before.
static void soften(Softmax *softmax, float *scores, int64_t count, float scale, float *out, int64_t width) {
  vf largest = vsplat(softmax->largest), total = {0};
  for (int64_t i = 0; i < count; i += LANES) {
    vstore(scores + i, vselect(vlane_numbers() < (int32_t)(count - i), vload_first(scores + i, count - i) * scale,
                               vsplat(-INFINITY)));
    largest = vmax(largest, vload(scores + i));
  }
  float raised = vlargest(largest), fade = vexp(vsplat(softmax->largest - raised))[0];
  for (int64_t i = 0; i < count; i += LANES) {
    vstore(scores + i, vexp(vload(scores + i) - raised));
    total += vload(scores + i);
  }
  *softmax = (Softmax){raised, softmax->total * fade + vsum(total)};
  for (int64_t i = 0; fade != 1 && i < width; i += LANES)
    vstore_first(out + i, vload_first(out + i, width - i) * fade, width - i);
}

static void attend(const void *argument, int64_t task) {
  const Attention *job = argument;
  const ColiSharedKeys *keys = &job->keys;
  int64_t shares = coli_ceil_div(keys->heads, job->task_heads),
          row = job->run->rows - 1 - task / shares; // the longest first
  int64_t first_head = task % shares * job->task_heads, at = row * keys->heads + first_head, width = keys->value_width;
  Sources sources = sources_of(job, row);

  ColiTokens heads;
  Softmax softmaxes[COLI_STRIP_TOKENS];
  ColiInput queries = coli_float_input(job->q + at * keys->key_width, keys->key_width);
  coli_gather_tokens(&heads, queries, NULL, 0, coli_min(job->task_heads, keys->heads - first_head));
  float *out = memset(job->out + at * width, 0, (size_t)(heads.count * width) * sizeof *out);
  for (int h = 0; h < heads.count; h++)
    softmaxes[h] = keys->sinks ? (Softmax){keys->sinks[first_head + h], 1} : (Softmax){-INFINITY, 0};

  for (int64_t first = 0; first < sources.total; first += SEGMENT) {
    _Alignas(64) float gathered[SEGMENT * COLI_MAX_SHARED_KEY];
    _Alignas(64) ColiStripRow scores[COLI_STRIP_TOKENS];
    ColiMatrix segment = {.format = COLI_F32,
                          .rows = coli_min(SEGMENT, sources.total - first),
                          .columns = keys->key_width,
                          .data = gathered};
    for (int64_t i = 0; i < segment.rows; i++) gather(gathered + i * keys->key_width, keys, &sources, first + i);
    coli_strip(scores, &segment, 0, &heads);
    for (int h = 0; h < heads.count; h++)
      soften(&softmaxes[h], scores[h], segment.rows, (float)keys->scale, out + h * width, width);
    coli_blend((ColiBlend){out, width, scores[0], COLI_STRIP_ROWS, heads.count, width}, &segment);
  }
  for (int h = 0; h < heads.count; h++, out += width) {
    for (int64_t i = 0; i < width; i += LANES)
      vstore_first(out + i, vload_first(out + i, width - i) / softmaxes[h].total, width - i);
  }
}

void coli_shared_attention(ColiRun *run, float *out, const float *q, ColiSharedKeys keys) {
  int64_t fair_share = coli_ceil_div(run->rows * keys.heads, coli_pool_threads(run->pool));
  Attention job = {run, out, q, keys, coli_min(coli_min(keys.heads, COLI_STRIP_TOKENS), fair_share)};
  coli_parallel(run->pool, run->rows * coli_ceil_div(keys.heads, job.task_heads), attend, &job);
  if (keys.history) coli_remember(run, keys.history, keys.recent);
}
