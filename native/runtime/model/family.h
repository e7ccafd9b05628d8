// All that the runtime knows of a family. Each engine's generated glue defines one.
#pragma once

#include "runtime/model/backend.h"
#include "runtime/model/binder.h"
#include "runtime/model/isa.h"
#include "runtime/storage/config.h"

typedef struct {
  int64_t vocabulary; // token ids that the model reads
  int64_t logits;     // and that it scores
  int64_t embedding;  // the width of the rows that it takes from towers
  int64_t default_context, max_context;
} ColiModelSizes;

typedef void ColiForward(const void *model, ColiRun *run);

typedef struct {
  int64_t placeholder; // the token of its rows
  int64_t input_width, output_width, rows_per_token;
} ColiTowerSizes;

typedef struct {
  const char *when;           // the config key without which a checkpoint has no such tower
  const char *const *tensors; // patterns, up to a NULL
  size_t model_bytes;
  ColiTowerSizes (*configure)(void *model, ColiConfig *config);
  void (*bind)(void *model, ColiBinder *binder);
  ColiForward *const *forward;
} ColiTowerProgram;

typedef struct {
  const char *id;
  const char *model_types;  // "a|b"
  const char *history_name; // whose hash marks its usage histories
  const char *meta;         // an optional file with the keys that config.json lacks, or NULL
  size_t model_bytes;       // of the family's own structure, which starts zeroed
  size_t config_bytes;      // of the config values at its start
  ColiModelSizes (*configure)(void *model, ColiConfig *config);
  void (*bind)(void *model, ColiBinder *binder);
  ColiForward *const *forward;                     // by instruction set
  ColiForward *const *draft;                       // the pass of its draft head, or NULL
  ColiForward *forward_vulkan, *draft_vulkan;      // those that record for a GPU (vulkan/whole.h), or NULL
  const ColiTowerProgram *towers[COLI_MODALITIES]; // or NULL
  const ColiBackendRow *backends;                  // [COLI_BACKENDS]
} ColiFamily;

extern const ColiFamily coli_family;
