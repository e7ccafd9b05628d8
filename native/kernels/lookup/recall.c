#include "kernels/lookup/recall.h"

#include <math.h>

#include "kernels/rows.h"
#include "kernels/simd.h"

typedef struct {
  const ColiRun *run;
  float *out;
  ColiRecall recall;
} Recalling;

static float agreement(const ColiRecall *recall, int64_t stream) {
  int64_t width = recall->width, learned = stream % recall->streams * width;
  float offset = (float)recall->gain_offset, eps = (float)recall->eps;
  vf query_squares = {0}, key_squares = {0}, products = {0};
  for (int64_t i = 0; i < width; i += LANES) {
    vf query = vload_first(recall->queries + stream * width + i, width - i);
    vf key = vload_first(recall->keys + stream * width + i, width - i);
    query_squares = vfma(query, query, query_squares);
    key_squares = vfma(key, key, key_squares);
    products = vfma(query * (vload_first(recall->query_gain + learned + i, width - i) + offset),
                    key * (vload_first(recall->key_gain + learned + i, width - i) + offset), products);
  }
  return vsum(products) / sqrtf(vsum(query_squares) / (float)width + eps) /
         sqrtf(vsum(key_squares) / (float)width + eps) / sqrtf((float)width);
}

static void recall_stream(const Recalling *job, int64_t stream) {
  int64_t width = job->recall.width, row = stream / job->recall.streams;
  if (job->recall.text_only && coli_is_media_row(job->run, row)) {
    memset(job->out + stream * width, 0, (size_t)width * sizeof *job->out);
    return;
  }
  const float *value = job->recall.value + row * width;
  float d = agreement(&job->recall, stream);
  vf gate = vsigmoid(vsplat(copysignf(sqrtf(fabsf(d) < 1e-6f ? 1e-6f : fabsf(d)), d)));
  for (int64_t i = 0; i < width; i += LANES)
    vstore_first(job->out + stream * width + i, vload_first(value + i, width - i) * gate, width - i);
}
COLI_ROW_TASK(recall_streams, recall_stream)

void coli_recall(ColiRun *run, float *out, ColiRecall recall) {
  coli_for_rows(run, run->rows * recall.streams, 2 * recall.width, recall_streams, &(Recalling){run, out, recall});
}
