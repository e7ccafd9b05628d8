#include "kernels/attention/entries.h"

#include <math.h>

#include "kernels/recurrent/history.h"
#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  const ColiRun *run;
  const ColiState *cache;
  const float *x;
} Storing;

static void store_row(const Storing *job, int64_t row) {
  const ColiState *cache = job->cache;
  int64_t position = job->run->positions[row], width = cache->entry_values;
  if ((position + 1) % cache->entry_tokens != 0) return;
  void *entry = coli_state_entry(coli_span_of(job->run, row), cache, position / cache->entry_tokens);
  for (int64_t i = 0; i < width; i += LANES)
    vstore_as(cache->format, entry, i, vload_first(job->x + row * width + i, width - i), width - i);
}
COLI_ROW_TASK(store_rows, store_row)

void coli_store_entries(ColiRun *run, const ColiState *cache, const float *x) {
  coli_for_rows(run, run->rows, cache->entry_values, store_rows, &(Storing){run, cache, x});
}

typedef struct {
  const ColiRun *run;
  float *out;
  ColiPooling pooling;
  int64_t width;
} Pooling;

static void pool_row(const Pooling *job, int64_t row) {
  const ColiPooling *pooling = &job->pooling;
  const ColiSpan *span = coli_span_of(job->run, row);
  int64_t end = job->run->positions[row] + 1, width = job->width, own = end - pooling->tokens;
  float *out = memset(job->out + row * width, 0, (size_t)width * sizeof *out);
  if (end % pooling->tokens != 0) return;
  for (int64_t i = 0; i < width; i += LANES) {
    vf largest = vsplat(-INFINITY), total = {0}, sum = {0};
    for (int64_t position = pooling->overlapped ? coli_max(0, own - pooling->tokens) : own; position < end;
         position++) {
      int64_t at = i + (pooling->overlapped && position >= own ? width : 0);
      vf gate = pooling->gates
                    ? vload_first(coli_row_at(span, pooling->past_gates, pooling->gates, position) + at, width - i)
                    : (vf){0};
      if (pooling->gate_bias)
        gate += vload_first(pooling->gate_bias + position % pooling->tokens * pooling->past_values->entry_values + at,
                            width - i);
      vf raised = vmax(largest, gate), fade = vexp(largest - raised), weight = vexp(gate - raised);
      sum = vfma(vload_first(coli_row_at(span, pooling->past_values, pooling->values, position) + at, width - i),
                 weight, sum * fade);
      total = vfma(total, fade, weight);
      largest = raised;
    }
    vstore_first(out + i, sum / total, width - i);
  }
}
COLI_ROW_TASK(pool_rows, pool_row)

void coli_pool(ColiRun *run, float *out, ColiPooling pooling) {
  Pooling job = {run, out, pooling, pooling.past_values->entry_values / (1 + pooling.overlapped)};
  coli_for_rows(run, run->rows, 4 * job.width, pool_rows, &job);
  coli_remember(run, pooling.past_values, pooling.values);
  if (pooling.gates) coli_remember(run, pooling.past_gates, pooling.gates);
}
