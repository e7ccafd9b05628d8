#include "runtime/storage/table.h"

static bool has_row(const ColiTable *table, int64_t row) { return row >= 0 && row < table->rows; }

static ColiSource row_source(const ColiTable *table, int64_t row) {
  const ColiSource *part = table->parts.items;
  while (row >= part->stored.rows) row -= part++->stored.rows;
  ColiSource one = *part;
  one.rows.first += row * one.rows.step;
  one.rows.count = one.stored.rows = 1;
  one.resident = COLI_F32;
  return one;
}

void coli_table_prefetch(const ColiTable *table, int64_t row) {
  if (!has_row(table, row)) return;
  ColiSource one = row_source(table, row);
  coli_source_prefetch(&one);
}

bool coli_table_read(const ColiTable *table, int64_t row, float *out, ColiError *error) {
  if (!has_row(table, row)) {
    const ColiTensor *first = table->parts.items->tensor;
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: a lookup falls outside table %s. Check that config.json belongs to these weights.",
                     first->file->path, first->name);
  }
  ColiSource one = row_source(table, row);
  // One row is one task, which runs on the calling thread.
  return coli_source_load(table->loader, &one, out, error);
}
