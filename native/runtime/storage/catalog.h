// The tensors of a checkpoint folder, by name. Every header is validated against its file; no weights are read.
#pragma once

#include "runtime/storage/drives.h"
#include "runtime/storage/json.h"

enum { COLI_MAX_RANK = 8 };

typedef struct {
  int rank;
  int64_t dims[COLI_MAX_RANK];
} ColiShape;

typedef struct {
  const char *name;
  const char *dtype; // as safetensors spells it
  ColiShape shape;
  const ColiFile *file;
  int64_t offset, bytes; // within the file
  const char *stamp;     // what the shard's colibri.fmt calls its format, or NULL
  bool claimed;          // a block reads it, or the descriptor lists it as unused
} ColiTensor;

typedef struct {
  ColiFile *file;
  const char *name; // its path within a drive's folder; NULL for a file from elsewhere
  int drive;
  int64_t header_bytes;
  ColiJsonDocument header; // owns the tensors' names
  ColiJsonDocument stamps;
} ColiShard;

// How a family's int4 containers spell a weight: a nibble less 8 or in two's complement, the even column low; or less
// 8, with columns k and k + 32 of every whole 64 in one byte.
typedef enum { COLI_NIBBLES_OFFSET, COLI_NIBBLES_SIGNED, COLI_NIBBLES_PLANAR } ColiNibbles;

typedef struct {
  COLI_ARRAY(ColiShard) shards;
  COLI_ARRAY(ColiTensor) tensors; // sorted by name
  const char *folder;             // the caller's
  ColiDrives drives;
  ColiNibbles nibbles;
  int64_t down_group; // columns under one scale of a mixed merged expert's down matrix; 0 for a row
  _Atomic int64_t bytes_read, bytes_read_direct; // the second is part of the first
} ColiCatalog;

// Opens the shards that model.safetensors.index.json lists, or else every *.safetensors. Each comes from `folder`, or
// else from the first of the options' `dirs` that has its name. Close it after a failure too.
bool coli_catalog_open(ColiCatalog *catalog, const char *folder, const ColiDriveOptions *drives, ColiError *error);
// Once all shards are there: spreads their reads over the mirrors that hold true copies, and says which don't.
bool coli_catalog_use_drives(ColiCatalog *catalog, ColiError *error);
// Adds the shards of that subfolder, if it is there and complete. They replace tensors of the same name, and their
// scales, so no tensor may have been looked up yet.
bool coli_catalog_override(ColiCatalog *catalog, const char *subfolder, ColiError *error);
// Reads `down_group` from that JSON file, if it is there.
bool coli_catalog_read_groups(ColiCatalog *catalog, const char *file, ColiError *error);
void coli_catalog_close(ColiCatalog *catalog);
ColiTensor *coli_catalog_find(const ColiCatalog *catalog, const char *name);
// The first tensor whose name starts with `prefix`.
ColiTensor *coli_catalog_find_prefix(const ColiCatalog *catalog, const char *prefix);

// Adds the tensors of a file from elsewhere, before any is bound.
bool coli_catalog_add(ColiCatalog *catalog, const char *path, ColiError *error);
// The tensor that holds the scales of weight `name`, under any of the published spellings.
ColiTensor *coli_scales_find(const ColiCatalog *catalog, const char *name);

static inline bool coli_dtype_is(const ColiTensor *tensor, const char *dtype) { return !strcmp(tensor->dtype, dtype); }

// Adds one file's tensors, unsorted.
bool coli_safetensors_read(ColiCatalog *catalog, const char *path, ColiError *error);

int64_t coli_shape_size(const ColiShape *shape);
static inline bool coli_same_shape(const ColiShape *a, const ColiShape *b) {
  return a->rank == b->rank && !memcmp(a->dims, b->dims, (size_t)a->rank * sizeof *a->dims);
}
// "[64, 32]"
typedef struct {
  char text[24 * COLI_MAX_RANK];
} ColiShapeText;
ColiShapeText coli_shape_text(const ColiShape *shape);
