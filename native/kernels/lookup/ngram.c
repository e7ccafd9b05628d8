#include "kernels/lookup/ngram.h"

#include "kernels/recurrent/history.h"
#include "kernels/rows.h"

enum { BREAK = -1 }; // kept in place of an id

typedef struct {
  const ColiRun *run;
  float *out;
  ColiNgrams ngrams;
  int64_t buckets; // of a row
} Lookup;

// Ids are kept as floats, like every history; those hold whole numbers up to 2^24.
static int64_t whole_id(double id) { return coli_bounded_int(id, 0, 1 << 24); }

static int64_t id_of(const ColiNgrams *ngrams, int64_t token) {
  return ngrams->token_ids ? whole_id((double)ngrams->token_ids[token]) : token;
}

// -1, which no table has, if the checkpoint's bucket makes no sense.
static int64_t table_row(const Lookup *job, int64_t row, int64_t bucket) {
  const ColiNgrams *ngrams = &job->ngrams;
  const ColiSpan *span = coli_span_of(job->run, row);
  int64_t pad = id_of(ngrams, ngrams->pad), size = ngrams->sizes[bucket], offset = ngrams->offsets[bucket];
  if (size < 1 || offset < 0 || size > ngrams->table->rows - offset) return -1;
  uint64_t hash = 0;
  bool broken = false;
  for (int64_t back = 0; back < 2 + bucket / ngrams->heads; back++) {
    const float *kept = coli_row_at(span, ngrams->history, ngrams->ids, job->run->positions[row] - back);
    broken |= !kept || *kept == BREAK;
    int64_t id = broken ? pad : whole_id(*kept);
    broken |= ngrams->pad_breaks && back > 0 && id == pad;
    hash ^= (uint64_t)id * (uint64_t)ngrams->multipliers[back];
  }
  return offset + (int64_t)(hash % (uint64_t)size);
}

static void request_bucket(const void *argument, int64_t task) {
  const Lookup *job = argument;
  coli_table_prefetch(job->ngrams.table, table_row(job, task / job->buckets, task % job->buckets));
}

static void read_bucket(const void *argument, int64_t task) {
  const Lookup *job = argument;
  const ColiTable *table = job->ngrams.table;
  coli_table_read(table, table_row(job, task / job->buckets, task % job->buckets),
                  job->out + task * coli_table_width(table), job->run->error);
}

void coli_ngram_embed(ColiRun *run, float *out, ColiNgrams ngrams) {
  for (int64_t row = 0; row < run->rows; row++) {
    bool breaks = ngrams.media_breaks && coli_is_media_row(run, row);
    ngrams.ids[row] = (float)(breaks ? BREAK : id_of(&ngrams, run->tokens[row]));
  }
  Lookup job = {run, out, ngrams, (ngrams.longest - 1) * ngrams.heads};
  // Every row is requested before any is awaited, so the drive works on all of them at once, however few the threads.
  coli_parallel(run->pool, run->rows * job.buckets, request_bucket, &job);
  coli_parallel(run->pool, run->rows * job.buckets, read_bucket, &job);
  coli_remember(run, ngrams.history, ngrams.ids);
}
