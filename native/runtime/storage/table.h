// A lookup table too large for memory, of which a token reads a few rows.
#pragma once

#include "runtime/storage/source.h"

typedef struct {
  COLI_ARRAY(ColiSource) parts; // end to end
  int64_t rows;
  const ColiLoader *loader;
} ColiTable;

static inline int64_t coli_table_width(const ColiTable *table) { return table->parts.items->stored.columns; }

// Any thread may call these two. The first starts a row's read without waiting; the second gives the row as float32.
void coli_table_prefetch(const ColiTable *table, int64_t row);
bool coli_table_read(const ColiTable *table, int64_t row, float *out, ColiError *error);
