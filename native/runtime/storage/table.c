#include "runtime/storage/table.h"

bool coli_table_read(const ColiTable *table, int64_t row, float *out, ColiError *error) {
  const ColiSource *part = table->parts.items;
  if (row < 0 || row >= table->rows) {
    return coli_fail(error, COLI_ERROR_FORMAT,
                     "%s: table %s has no row %lld. Check that config.json belongs to these weights.",
                     part->tensor->file->path, part->tensor->name, (long long)row);
  }
  while (row >= part->stored.rows) row -= part++->stored.rows;
  ColiSource one = *part;
  one.rows.first += row * one.rows.step;
  one.rows.count = one.stored.rows = 1;
  one.resident = COLI_F32;
  // One row is one task, which runs on the calling thread.
  return coli_source_load(table->loader, &one, out, error);
}
