// Where a matrix comes from, and how it gets into memory.
#pragma once

#include "runtime/base/pool.h"
#include "runtime/storage/catalog.h"
#include "runtime/storage/matrix.h"

typedef enum { COLI_QUANT_NONE, COLI_QUANT_INT8, COLI_QUANT_INT4 } ColiQuant;

enum { COLI_NAME_BYTES = 512 };

// Rows of a tensor whose leading dimensions are taken as one: `count` of them, from `first`, every `step`.
typedef struct {
  int64_t first, count, step;
} ColiRows;

// The scales of a scaled format: from value `first` of the tensor, a line for every `block_rows` rows of each matrix.
typedef struct {
  const ColiTensor *tensor; // NULL for the other formats
  ColiFormat format;        // unless they are bytes
  int64_t first, block_rows, matrix_rows;
} ColiScales;

typedef struct {
  const ColiTensor *tensor;
  ColiRows rows;
  ColiScales scales;
  int64_t offset;      // of row 0 in the tensor
  int64_t line;        // if the tensor is stored transposed, the rows in each of its matrices; else 0
  int part;            // which of a merged expert's matrices
  ColiMatrix stored;   // data is NULL
  ColiFormat resident; // the format in memory
} ColiSource;

// Rewrites a matrix in another format, on the calling thread. `to->data` is writable.
typedef void ColiRecode(const ColiMatrix *to, const ColiMatrix *from);

typedef struct {
  ColiCatalog *catalog;
  ColiPool *pool;
  ColiRecode *recode;
  bool direct; // past the page cache, where the file allows it
} ColiLoader;

// Reads a range of a file in the loader's way, and counts it.
bool coli_loader_read(const ColiLoader *loader, const ColiFile *file, void *into, int64_t offset, int64_t bytes,
                      ColiError *error);

// A matrix's rows run along its last dimension. With four dimensions or more, they are a convolution's filters,
// unless the first is 1.
int64_t coli_matrix_columns(const ColiShape *shape, bool transposed);
// Finds those rows of tensor `name`, as published or as converted, checks the shape and claims the tensor.
// With `transposed`, the last two dimensions of `shape` are columns and rows.
bool coli_source_find(ColiSource *source, ColiCatalog *catalog, const char *name, const ColiShape *shape, ColiRows rows,
                      bool transposed, ColiQuant quant, ColiError *error);
// The same for matrix `part` of gate, up and down in MODULE.merged_weight. False, with no error, if that isn't there.
bool coli_source_find_merged(ColiSource *source, ColiCatalog *catalog, const char *module, int part,
                             const ColiShape *shape, ColiQuant quant, ColiError *error);
bool coli_check_shape(const ColiTensor *tensor, const ColiShape *shape, ColiError *error);
// Whether the tensor is F32, F16 or BF16, and which.
bool coli_float_format(const ColiTensor *tensor, ColiFormat *format);
// Finds and claims an I32 or I64 tensor; loading widens it.
const ColiTensor *coli_integers_find(ColiCatalog *catalog, const char *name, const ColiShape *shape, ColiError *error);
bool coli_integers_load(const ColiTensor *tensor, int64_t *values, ColiError *error);
// Whether tensor `name` is there, as published or as converted.
bool coli_source_exists(const ColiCatalog *catalog, const char *name);
// What a converted model calls the source's matrix: NAME#FIRST:STEP:ROWSxCOLUMNS.FORMAT.
void coli_source_converted_name(const ColiSource *source, char name[COLI_NAME_BYTES + 96]);
ColiShape coli_tiled_shape(const ColiMatrix *matrix);

// The matrix as it will lie at `memory`.
static inline ColiMatrix coli_source_matrix(const ColiSource *source, const void *memory) {
  ColiMatrix matrix = source->stored;
  matrix.format = source->resident;
  matrix.data = memory;
  return matrix;
}

static inline int64_t coli_source_bytes(const ColiSource *source) {
  ColiMatrix matrix = coli_source_matrix(source, NULL);
  return coli_matrix_bytes(&matrix);
}

// Reads and recodes in strips on all threads, so it needs no memory to speak of beyond the result.
bool coli_source_load(const ColiLoader *loader, const ColiSource *source, void *memory, ColiError *error);
void coli_source_prefetch(const ColiSource *source);

// An expert that streams is read in pieces, by any threads, into a room of its size plus COLI_ROOM_SLACK. Where it
// needs no rearranging, the disk writes its whole blocks straight there.
void *coli_source_place(const ColiSource *source, void *room);
int64_t coli_source_pieces(const ColiLoader *loader, const ColiSource *source);
bool coli_source_stream(const ColiLoader *loader, const ColiSource *source, void *room, int64_t piece,
                        ColiError *error);
