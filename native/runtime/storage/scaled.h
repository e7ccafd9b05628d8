// Tensors of codes with a second tensor of scales, as publishers and Colibrì store them. For source.c.
#pragma once

#include "runtime/storage/source.h"

// These fill in the format and scales of a source whose tensor, rows and stored size are set, and claim the scales.
// `name` and `shape` are those of the unquantised tensor.
bool coli_scaled_describe(ColiSource *source, ColiCatalog *catalog, const char *name, const ColiShape *shape,
                          ColiError *error);
bool coli_container_describe(ColiSource *source, const ColiShape *shape, ColiError *error);
// `source->part` of an expert's three matrices in one tensor.
bool coli_merged_describe(ColiSource *source, const ColiCatalog *catalog, ColiError *error);

// A group as wide as the row, or wider, is the whole row.
static inline void coli_scaled_set(ColiSource *source, ColiFormat format, int64_t block_rows, int64_t group) {
  source->stored.format = format;
  source->stored.group = (int32_t)coli_min(group, coli_round_up(source->stored.columns, COLI_FP4_GROUP));
  source->scales.block_rows = block_rows;
}

// Bytes of one row of codes in the file.
static inline int64_t coli_code_bytes(ColiFormat format, int64_t columns) {
  return coli_ceil_div(columns * coli_code_bits(format), 8);
}

// `rows` holds room for `count` rows in memory, from the source's `row` on, and their codes lie at its end as in the
// file. Moves each row into place and puts its scales behind it.
bool coli_scaled_arrange(const ColiLoader *loader, const ColiSource *source, char *rows, int64_t row, int64_t count,
                         ColiError *error);
void coli_scaled_prefetch(const ColiSource *source);
