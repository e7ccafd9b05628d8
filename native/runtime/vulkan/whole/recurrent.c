// Twins of the kernels that carry state from token to token. Each span has a dispatch of its own.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/recurrent/convolution.h"
#include "kernels/recurrent/delta.h"

extern const ColiShader coli_shader_whole_convolve, coli_shader_whole_delta_inputs, coli_shader_whole_delta;

// The span's last rows replace the ring's oldest: in two copies, if they wrap.
static void remember(ColiWhole *whole, const ColiState *history, const float *batch) {
  ColiPlace from = coli_place_for(whole, batch);
  if (!from.region) return;
  coli_reads(whole, batch);
  coli_uses_state(whole);
  coli_settle_uses(whole);
  int64_t bytes = coli_entry_bytes(history);
  for (const ColiSpan *span = whole->run.spans; span < whole->run.spans + whole->run.span_count; span++) {
    const ColiRegion *ring = coli_state_region(span, history);
    for (int64_t i = coli_max(0, span->rows - history->entries), rows; i < span->rows; i += rows) {
      int64_t entry = (span->position + i) % history->entries;
      rows = coli_min(span->rows - i, history->entries - entry);
      coli_stream_copy(whole->stream, ring->buffer, ring->offset + entry * bytes, from.region->buffer,
                       from.region->offset + from.offset + (span->row + i) * bytes, rows * bytes);
    }
  }
}

void coli_convolve(ColiRun *run, float *out, const float *in, ColiConvolution convolution) {
  ColiWhole *whole = coli_whole_of(run);
  const ColiState *history = convolution.history;
  ColiAddress to = coli_writes(whole, out), from = coli_reads(whole, in),
              weights = coli_reads(whole, convolution.weights);
  coli_uses_state(whole);
  coli_settle_uses(whole);
  for (const ColiSpan *span = run->spans; span < run->spans + run->span_count; span++) {
    uint64_t offset = (uint64_t)(span->row * coli_entry_bytes(history));
    ColiConvolvePush push = {.outputs = to + offset,
                             .inputs = from + offset,
                             .weights = weights,
                             .history = coli_region_address(coli_state_region(span, history)),
                             .position = span->position,
                             .rows = span->rows,
                             .width = history->entry_values,
                             .entries = history->entries,
                             .taps = convolution.taps,
                             .dilation = convolution.dilation,
                             .silu = convolution.silu,
                             .add_input = convolution.add_input};
    coli_record_threads(whole, &coli_shader_whole_convolve, 0, &push, sizeof push, span->rows * history->entry_values);
  }
  remember(whole, history, in);
}

// Rows x key_dim of one dispatch, at most. A thread's work has to be bounded: drivers end a shader that runs too long.
enum { DELTA_STEPS = 16384 };

void coli_delta_rule(ColiRun *run, float *out, ColiDelta delta) {
  ColiWhole *whole = coli_whole_of(run);
  ColiDeltaPush push = {.q = coli_writes(whole, delta.q),
                        .k = coli_writes(whole, delta.k),
                        .decay = coli_writes(whole, delta.decay),
                        .beta = coli_writes(whole, delta.beta),
                        .log_rate = coli_reads(whole, delta.log_rate),
                        .decay_bias = coli_reads(whole, delta.decay_bias),
                        .rows = run->rows,
                        .key_heads = delta.key_heads,
                        .value_heads = delta.value_heads,
                        .value_dim = delta.value_dim,
                        .by_channel = delta.by_channel,
                        .lower_bound = delta.lower_bound};
  coli_record_groups(whole, &coli_shader_whole_delta_inputs, delta.key_dim, &push, sizeof push,
                     run->rows * delta.value_heads);

  int64_t longest = 0, wave = coli_max(1, DELTA_STEPS / coli_max(delta.key_dim, COLI_WHOLE_THREADS));
  for (int64_t i = 0; i < run->span_count; i++) longest = coli_max(longest, run->spans[i].rows);
  for (int64_t done = 0; done < longest; done += wave) {
    const float *readied[] = {delta.q, delta.k, delta.decay, delta.beta};
    for (int i = 0; i < COLI_COUNT(readied); i++) coli_reads(whole, readied[i]);
    push.v = coli_reads(whole, delta.v);
    push.outputs = coli_writes(whole, out);
    coli_uses_state(whole);
    for (const ColiSpan *span = run->spans; span < run->spans + run->span_count; span++) {
      if (done >= span->rows) continue;
      push.state = coli_region_address(coli_state_region(span, delta.state));
      push.first_row = span->row + done;
      push.rows = coli_min(wave, span->rows - done);
      push.fresh = span->position + done == 0;
      coli_record_groups(whole, &coli_shader_whole_delta, delta.key_dim, &push, sizeof push,
                         delta.value_heads * coli_ceil_div(delta.value_dim, COLI_DELTA_STRIP));
    }
  }
}
