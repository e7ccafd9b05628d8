// The tensors of a checkpoint folder, by name. Every header is validated against its file; no weights are read.
#pragma once

#include "runtime/base/os.h"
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
  bool claimed;          // a block reads it, or the descriptor lists it as unused
} ColiTensor;

typedef struct {
  ColiFile *file;
  ColiJsonDocument header; // owns the tensors' names
} ColiShard;

typedef struct {
  COLI_ARRAY(ColiShard) shards;
  COLI_ARRAY(ColiTensor) tensors; // sorted by name
  _Atomic int64_t bytes_read;
} ColiCatalog;

// Opens the shards that model.safetensors.index.json lists, or else every *.safetensors. Close it after a failure too.
bool coli_catalog_open(ColiCatalog *catalog, const char *folder, ColiError *error);
void coli_catalog_close(ColiCatalog *catalog);
ColiTensor *coli_catalog_find(const ColiCatalog *catalog, const char *name);
// The first tensor whose name starts with `prefix`.
ColiTensor *coli_catalog_find_prefix(const ColiCatalog *catalog, const char *prefix);

// Adds the tensors of a file from elsewhere, before any is bound.
bool coli_catalog_add(ColiCatalog *catalog, const char *path, ColiError *error);
// Adds one file's tensors, unsorted.
bool coli_safetensors_read(ColiCatalog *catalog, const char *path, ColiError *error);

int64_t coli_shape_size(const ColiShape *shape);
// "[64, 32]"
typedef struct {
  char text[24 * COLI_MAX_RANK];
} ColiShapeText;
ColiShapeText coli_shape_text(const ColiShape *shape);
