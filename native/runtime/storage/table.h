// A lookup table too large for memory, of which a token reads a few rows.
#pragma once

#include "runtime/storage/source.h"

typedef struct {
  COLI_ARRAY(ColiSource) parts; // end to end
  int64_t rows;
  const ColiLoader *loader;
} ColiTable;

// Reads one row as float32. Any thread may call it.
bool coli_table_read(const ColiTable *table, int64_t row, float *out, ColiError *error);
