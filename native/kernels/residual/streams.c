#include "kernels/residual/streams.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  float *out;
  const float *in, *weights;
  int64_t weights_width, streams, width;
} Streams;

static void expand_row(const Streams *job, int64_t row) {
  for (int64_t s = 0; s < job->streams; s++) {
    memcpy(job->out + (row * job->streams + s) * job->width, job->in + row * job->width,
           (size_t)job->width * sizeof(float));
  }
}
COLI_ROW_TASK(expand_rows, expand_row)

void coli_streams_expand(ColiRun *run, float *x, const float *in, int64_t streams, int64_t width) {
  coli_for_rows(run, run->rows, streams * width, expand_rows, &(Streams){x, in, NULL, 0, streams, width});
}

typedef struct {
  float *weights;
  ColiMixing mixing;
} Weighing;

// Divides each line by its sum. A line's values are `along` apart, and lines `across`.
static void normalise_lines(float *matrix, int64_t size, int64_t across, int64_t along, float eps) {
  for (int64_t line = 0; line < size; line++) {
    float sum = 0;
    for (int64_t i = 0; i < size; i++) sum += matrix[line * across + i * along];
    for (int64_t i = 0; i < size; i++) matrix[line * across + i * along] /= sum + eps;
  }
}

static void weigh_row(const Weighing *job, int64_t row) {
  const ColiMixing *mixing = &job->mixing;
  int64_t n = mixing->streams, count = mixing->iterations ? (2 + n) * n : n;
  float *weights = job->weights + row * count, eps = (float)mixing->eps;
  for (int64_t i = 0; i < count; i++) weights[i] = weights[i] * mixing->scale[coli_min(i / n, 2)] + mixing->base[i];
  for (int64_t i = 0; i < n; i++) weights[i] = 1 / (1 + expf(-weights[i])) + eps;
  if (!mixing->iterations) return;

  float *matrix = weights + 2 * n;
  for (int64_t i = 0; i < n; i++) {
    weights[n + i] = 2 / (1 + expf(-weights[n + i]));
    float largest = -INFINITY;
    for (int64_t j = 0; j < n; j++) largest = fmaxf(largest, matrix[i * n + j]);
    for (int64_t j = 0; j < n; j++) matrix[i * n + j] = expf(matrix[i * n + j] - largest);
  }
  normalise_lines(matrix, n, n, 1, 0);
  for (int64_t i = 0; i < n * n; i++) matrix[i] += eps;
  for (int64_t round = 0; round < mixing->iterations; round++) {
    if (round > 0) normalise_lines(matrix, n, n, 1, eps);
    normalise_lines(matrix, n, 1, n, eps);
  }
}
COLI_ROW_TASK(weigh_rows, weigh_row)

void coli_streams_weigh(ColiRun *run, float *weights, ColiMixing mixing) {
  coli_for_rows(run, run->rows, 4096, weigh_rows, &(Weighing){weights, mixing});
}

static void read_row(const Streams *job, int64_t row) {
  for (int64_t i = 0; i < job->width; i += LANES) {
    vf sum = {0};
    for (int64_t s = 0; s < job->streams; s++) {
      float weight = job->weights ? job->weights[row * job->weights_width + s] : 1 / (float)job->streams;
      sum = vfma(vload_first(job->in + (row * job->streams + s) * job->width + i, job->width - i), vsplat(weight), sum);
    }
    vstore_first(job->out + row * job->width + i, sum, job->width - i);
  }
}
COLI_ROW_TASK(read_rows, read_row)

void coli_streams_read(ColiRun *run, float *out, const float *x, const float *weights, int64_t weights_width,
                       int64_t streams, int64_t width) {
  coli_for_rows(run, run->rows, streams * width, read_rows, &(Streams){out, x, weights, weights_width, streams, width});
}

static void write_row(const Streams *job, int64_t row) {
  int64_t n = job->streams, width = job->width;
  const float *writing = job->weights + row * job->weights_width + n, *matrix = writing + n;
  float *x = job->out + row * n * width;
  for (int64_t i = 0; i < width; i += LANES) {
    vf before[COLI_MAX_STREAMS], branch = vload_first(job->in + row * width + i, width - i);
    for (int64_t s = 0; s < n; s++) before[s] = vload_first(x + s * width + i, width - i);
    for (int64_t to = 0; to < n; to++) {
      vf sum = branch * writing[to];
      for (int64_t from = 0; from < n; from++) sum = vfma(before[from], vsplat(matrix[from * n + to]), sum);
      vstore_first(x + to * width + i, sum, width - i);
    }
  }
}
COLI_ROW_TASK(write_rows, write_row)

void coli_streams_write(ColiRun *run, float *x, const float *branch, const float *weights, int64_t streams,
                        int64_t width) {
  coli_for_rows(run, run->rows, streams * width, write_rows,
                &(Streams){x, branch, weights, (2 + streams) * streams, streams, width});
}
