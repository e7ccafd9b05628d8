// The best entries are kept in a heap as they are scored, so no scratch grows with the context. The order of scores
// is total, so the result is the same however the entries are shared among threads.
#include "kernels/attention/select.h"

#include <math.h>

#include "kernels/attention/entries.h"
#include "kernels/matmul/strip.h"
#include "kernels/simd.h"
#include "runtime/base/sort.h"

enum { MAX_SHARES = 8, SHARE_ENTRIES = 1024 };

typedef struct {
  float score;
  int32_t entry;
} Scored;

// The worst is on top.
typedef struct {
  int64_t count;
  Scored items[COLI_MAX_SELECTED];
} Best;

typedef struct {
  const ColiRun *run;
  ColiSelection selection;
  ColiIndexing indexing;
  int64_t row, shares; // when one row is shared among threads
  Best *best;
} Selecting;

static bool worse(Scored a, Scored b) { return a.score < b.score || (a.score == b.score && a.entry > b.entry); }

static void offer(Best *best, int64_t keep, Scored item) {
  Scored *heap = best->items;
  int64_t at = best->count;
  if (at < keep) {
    for (best->count++; at > 0 && worse(item, heap[(at - 1) / 2]); at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
  } else if (worse(heap[0], item)) {
    at = 0;
    for (int64_t child; (child = 2 * at + 1) < keep; at = child) {
      child += child + 1 < keep && worse(heap[child + 1], heap[child]);
      if (!worse(heap[child], item)) break;
      heap[at] = heap[child];
    }
  } else {
    return;
  }
  heap[at] = item;
}

static int64_t visible(const Selecting *job, int64_t row) {
  return coli_entries_visible(job->indexing.keys, job->run->positions[row]);
}

// The entries that a row may choose from, numbered from 0.
typedef struct {
  int64_t count;
  const int32_t *blocks; // NULL for all that are visible
  int64_t block;
} Field;

static Field field_of(const Selecting *job, int64_t row) {
  const ColiIndexing *indexing = &job->indexing;
  const int32_t *listed = indexing->candidates ? indexing->candidates + row * indexing->candidates_width : NULL;
  if (!listed || listed[0] == 0) return (Field){listed ? 0 : visible(job, row), NULL, 0};
  int64_t block = indexing->block, last = coli_min(block, visible(job, row) - listed[listed[0]] * block);
  return (Field){(listed[0] - 1) * block + last, listed + 1, block};
}

static int64_t entry_of(const Field *field, int64_t index) {
  return field->blocks ? field->blocks[index / field->block] * field->block + index % field->block : index;
}

// The keys are a matrix of entries, and the heads are its tokens.
static void score_strip(const Selecting *job, int64_t row, const Field *field, int64_t first, int64_t count,
                        float scores[COLI_STRIP_ROWS]) {
  const ColiIndexing *indexing = &job->indexing;
  const ColiSpan *span = coli_span_of(job->run, row);
  int64_t dim = indexing->keys->entry_values, bytes = coli_entry_bytes(indexing->keys);
  _Alignas(64) char gathered[COLI_STRIP_ROWS * COLI_MAX_SHARED_KEY * sizeof(float)];
  for (int64_t i = 0; field->blocks && i < count; i++)
    memcpy(gathered + i * bytes, coli_state_entry(span, indexing->keys, entry_of(field, first + i)), (size_t)bytes);
  ColiMatrix keys = {.format = indexing->keys->format,
                     .rows = count,
                     .columns = dim,
                     .data = field->blocks ? gathered : coli_state_entry(span, indexing->keys, first)};
  ColiInput queries = coli_float_input(indexing->q + row * indexing->heads * dim, dim);
  memset(scores, 0, COLI_STRIP_ROWS * sizeof *scores);
  for (int64_t head = 0; head < indexing->heads; head += COLI_STRIP_TOKENS) {
    ColiTokens heads;
    _Alignas(64) ColiStripRow products[COLI_STRIP_TOKENS];
    coli_gather_tokens(&heads, queries, NULL, head, indexing->heads);
    coli_strip(products, &keys, 0, &heads);
    for (int h = 0; h < heads.count; h++) {
      vf weight = vsplat(indexing->weights ? indexing->weights[row * indexing->heads + head + h] : 1);
      for (int64_t i = 0; i < count; i += LANES)
        vstore(scores + i, vfma(vmax((vf){0}, vload_first(products[h] + i, count - i)), weight, vload(scores + i)));
    }
  }
}

static void find_best(const Selecting *job, int64_t row, int64_t share, int64_t shares, Best *best) {
  Field field = field_of(job, row);
  bool whole_blocks = job->indexing.block > 0 && !job->indexing.candidates;
  int64_t keep = job->indexing.keep, unit = whole_blocks ? job->indexing.block : 1;
  int64_t step = COLI_STRIP_ROWS / unit * unit;
  best->count = 0;
  for (int64_t first = share * step; first < field.count; first += shares * step) {
    int64_t count = coli_min(step, field.count - first);
    float scores[COLI_STRIP_ROWS] = {0};
    if (field.count > keep * unit) score_strip(job, row, &field, first, count, scores);
    for (int64_t i = 0; !whole_blocks && i < count; i++)
      offer(best, keep, (Scored){scores[i], (int32_t)entry_of(&field, first + i)});
    for (int64_t i = 0; whole_blocks && i < count; i += unit) {
      float score = first + i + unit >= field.count ? INFINITY : -INFINITY;
      for (int64_t j = i; j < coli_min(i + unit, count); j++) score = scores[j] > score ? scores[j] : score;
      offer(best, keep, (Scored){score, (int32_t)((first + i) / unit)});
    }
  }
}

static int by_entry(const void *a, const void *b) { return ((const Scored *)a)->entry - ((const Scored *)b)->entry; }

static void list(const Selecting *job, int64_t row, Best *best) {
  int32_t *count = job->selection.rows + row * job->selection.width, *out = count + 1;
  int32_t tokens = job->indexing.as_tokens ? (int32_t)job->indexing.keys->entry_tokens : 1;
  coli_sort(best->items, (size_t)best->count, sizeof(Scored), by_entry);
  for (int64_t i = 0; i < best->count; i++) {
    for (int32_t j = 0; j < tokens; j++) *out++ = best->items[i].entry * tokens + j;
  }
  for (int32_t open = (int32_t)visible(job, row) * tokens; job->indexing.as_tokens && open <= job->run->positions[row];
       open++)
    *out++ = open;
  *count = (int32_t)(out - count - 1);
}

static void select_row(const void *job, int64_t row) {
  Best best;
  find_best(job, row, 0, 1, &best);
  list(job, row, &best);
}

static void select_share(const void *argument, int64_t share) {
  const Selecting *job = argument;
  find_best(job, job->row, share, job->shares, &job->best[share]);
}

void coli_select(ColiRun *run, ColiSelection selection, ColiIndexing indexing) {
  Best best[MAX_SHARES];
  Selecting job = {run, selection, indexing, 0, 0, best};
  int64_t threads = coli_pool_threads(run->pool);
  if (run->rows >= threads) {
    coli_parallel(run->pool, run->rows, select_row, &job);
    return;
  }
  for (; job.row < run->rows; job.row++) {
    job.shares = coli_min(coli_min(threads, MAX_SHARES), 1 + field_of(&job, job.row).count / SHARE_ENTRIES);
    coli_parallel(run->pool, job.shares, select_share, &job);
    for (int64_t share = 1; share < job.shares; share++) {
      for (int64_t i = 0; i < best[share].count; i++) offer(best, indexing.keep, best[share].items[i]);
    }
    list(&job, job.row, best);
  }
}

void coli_select_all(ColiRun *run, ColiSelection selection) {
  for (int64_t row = 0; row < run->rows; row++) {
    int32_t *out = selection.rows + row * selection.width;
    *out++ = run->positions[row] + 1;
    for (int32_t token = 0; token <= run->positions[row]; token++) out[token] = token;
  }
}
