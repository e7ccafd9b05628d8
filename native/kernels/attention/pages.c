#include "kernels/attention/pages.h"

#include "kernels/simd.h"

enum { PAGE = COLI_PAGE_TOKENS };

typedef struct {
  const ColiRun *run;
  const ColiState *cache;
  const float *k, *v;
  ColiHeads shape;
  int64_t first, end;
} Appending;

COLI_INLINE void append_as(ColiFormat format, const Appending *job, int64_t kv_head) {
  int64_t dim = job->shape.head_dim, size = coli_float_bytes(format);
  for (int64_t row = job->first; row < job->end; row++) {
    int64_t position = job->run->positions[row], slot = position % PAGE,
            at = (row * job->shape.kv_heads + kv_head) * dim;
    char *page = coli_head_page(coli_span_of(job->run, row), job->cache, dim, kv_head, position);
    for (int64_t i = 0; i < dim; i += LANES) {
      _Alignas(64) char key[sizeof(vf)];
      vstore_as(format, key, 0, vload_first(job->k + at + i, dim - i), LANES);
      for (int64_t j = 0; j < coli_min(LANES, dim - i); j++)
        memcpy(page + ((i + j) * PAGE + slot) * size, key + j * size, (size_t)size);
      vstore_as(format, page, (PAGE + slot) * dim + i, vload_first(job->v + at + i, dim - i), dim - i);
    }
  }
}

static void append_head(const void *argument, int64_t kv_head) {
  const Appending *job = argument;
  if (job->cache->format == COLI_F16) {
    append_as(COLI_F16, job, kv_head);
  } else {
    append_as(COLI_F32, job, kv_head);
  }
}

void coli_append_pages(const ColiRun *run, const ColiState *cache, const float *k, const float *v, ColiHeads shape,
                       int64_t first, int64_t end) {
  coli_parallel(run->pool, shape.kv_heads, append_head, &(Appending){run, cache, k, v, shape, first, end});
}
