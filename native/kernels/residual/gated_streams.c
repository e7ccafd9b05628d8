#include "kernels/residual/gated_streams.h"

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *out;
  const float *in, *gates;
  int64_t streams, width;
} Streams;

static void narrow_row(const Streams *job, int64_t row) {
  for (int64_t i = row * job->width, left = job->width; left > 0; i += LANES, left -= LANES) {
    vf value = vload_first(job->out + i, left) / (float)job->streams;
    vstore_first(job->out + i, value * vsigmoid(value), left);
  }
}
COLI_ROW_TASK(narrow_rows, narrow_row)

void coli_gated_streams_narrow(ColiRun *run, float *narrow, int64_t streams, int64_t rank) {
  coli_for_rows(run, run->rows, 2 * rank, narrow_rows, &(Streams){narrow, NULL, NULL, streams, rank});
}

static void read_row(const Streams *job, int64_t row) {
  int64_t width = job->width;
  for (int64_t i = 0; i < width; i += LANES) {
    vf sum = {0};
    for (int64_t s = 0, at = row * job->streams * width + i; s < job->streams; s++, at += width)
      sum = vfma(vload_first(job->in + at, width - i), vsigmoid(vload_first(job->gates + at, width - i)), sum);
    vstore_first(job->out + row * width + i, sum / (float)job->streams, width - i);
  }
}
COLI_ROW_TASK(read_rows, read_row)

void coli_gated_streams_read(ColiRun *run, float *out, const float *x, const float *gates, int64_t streams,
                             int64_t width) {
  coli_for_rows(run, run->rows, 2 * streams * width, read_rows, &(Streams){out, x, gates, streams, width});
}

static void write_stream(const Streams *job, int64_t stream) {
  int64_t width = job->width;
  const float *branch = job->in + stream / job->streams * width;
  float *x = job->out + stream * width;
  vf weight = 2.0f * vsigmoid(vsplat(job->gates[stream] / (float)job->streams));
  for (int64_t i = 0; i < width; i += LANES)
    vstore_first(x + i, vfma(vload_first(branch + i, width - i), weight, vload_first(x + i, width - i)), width - i);
}
COLI_ROW_TASK(write_streams, write_stream)

void coli_gated_streams_write(ColiRun *run, float *x, const float *branch, const float *gates, int64_t streams,
                              int64_t width) {
  coli_for_rows(run, run->rows * streams, width, write_streams, &(Streams){x, branch, gates, streams, width});
}
