#include "kernels/recurrent/convolution.h"

#include "kernels/recurrent/history.h"
#include "kernels/simd.h"

enum { TASK_CHANNELS = 256 };

typedef struct {
  const ColiRun *run;
  float *out;
  const float *in;
  ColiConvolution shape;
} Convolving;

static void convolve_channels(const void *argument, int64_t task) {
  const Convolving *job = argument;
  const ColiConvolution *shape = &job->shape;
  int64_t width = shape->history->entry_values, first = task * TASK_CHANNELS,
          count = coli_min(TASK_CHANNELS, width - first);
  _Alignas(64) float weights[COLI_MAX_TAPS][TASK_CHANNELS];
  for (int64_t tap = 0; tap < shape->taps; tap++) {
    for (int64_t i = 0; i < count; i++) weights[tap][i] = shape->weights[(first + i) * shape->taps + tap];
  }
  for (int64_t row = 0; row < job->run->rows; row++) {
    const ColiSpan *span = coli_span_of(job->run, row);
    const float *inputs[COLI_MAX_TAPS];
    for (int64_t tap = 0; tap < shape->taps; tap++) {
      inputs[tap] = coli_row_at(span, shape->history, job->in,
                                job->run->positions[row] - (shape->taps - 1 - tap) * shape->dilation);
    }
    for (int64_t i = 0; i < count; i += LANES) {
      vf sum = {0};
      for (int64_t tap = 0; tap < shape->taps; tap++) {
        if (inputs[tap])
          sum = vfma(vload_first(inputs[tap] + first + i, count - i), vload_first(weights[tap] + i, count - i), sum);
      }
      if (shape->silu) sum *= vsigmoid(sum);
      if (shape->add_input) sum += vload_first(job->in + row * width + first + i, count - i);
      vstore_first(job->out + row * width + first + i, sum, count - i);
    }
  }
}

void coli_convolve(ColiRun *run, float *out, const float *in, ColiConvolution convolution) {
  coli_parallel(run->pool, coli_ceil_div(convolution.history->entry_values, TASK_CHANNELS), convolve_channels,
                &(Convolving){run, out, in, convolution});
  coli_remember(run, convolution.history, in);
}
