// An Engine owns the weights, the storage and the expert cache. Sessions borrow it. One thread at a time uses it.
#pragma once

#include "runtime/model/tower.h"

typedef struct ColiEngine ColiEngine;
typedef struct ColiOptions ColiOptions;
typedef struct ColiVulkan ColiVulkan;
typedef struct ColiWhole ColiWhole;
// Gives the engine's store a delegate, and hands experts over to it. The store has its usage counts; no weight is read
// yet.
typedef bool ColiAttach(ColiEngine *engine, const ColiOptions *options, ColiError *error);

typedef struct {
  int64_t bytes;              // the budget on each device; 0 for what is free, less a reserve
  int devices[COLI_MAX_GPUS]; // all different, numbered as `devices` lists them
  int device_count;           // 0 for the best one
} ColiGpuOptions;

typedef struct {
  int64_t items[COLI_MAX_RANKS];
  int count; // 0, or one for each rank
} ColiByRank;

typedef struct {
  ColiByRank caps, threads; // in place of `store.cap` and `threads`
  double timeout;           // seconds; 0 for the default
} ColiRankOptions;

struct ColiOptions {
  const char *folder;
  const char *derived; // a shard of tensors that the launcher computed, or NULL
  const char *isa;     // NULL for the best
  int64_t context;     // 0 for the family's default
  int64_t chunk;       // rows of one forward pass
  int64_t sessions;    // that will be open at once
  int64_t threads;     // 0 for the physical cores
  ColiDriveOptions drives;
  int64_t draft;      // tokens that a decode step may guess ahead
  const char *corpus; // a file of token ids to guess from, or NULL
  bool head;          // guesses also come from the checkpoint's draft head, if it has one
  ColiQuant quant;
  bool exact;
  ColiStoreOptions store;
  ColiBackend backend;
  ColiGpuOptions gpu;
  ColiRankOptions ranks;
  ColiAttach *attach; // or NULL
};

struct ColiEngine {
  const ColiFamily *family;
  void *model;
  ColiModelSizes sizes;
  int64_t context, chunk, draft;
  const char *corpus; // the caller's
  int isa;
  uint64_t fingerprint; // of the config, the weights and the precision
  char *config_path;
  ColiCatalog catalog;
  ColiLoader loader;
  ColiExpertStore experts;
  ColiVulkan *vulkan; // or NULL. It is the store's delegate.
  ColiMultiplier *multiplier;
  ColiWhole *whole; // or NULL. It runs every pass of text on a GPU.
  ColiMeter meter;
  ColiBinder binder;
  ColiArena weights, scratch;
  ColiTower towers[COLI_MODALITIES];
  struct {
    int32_t *tokens, *positions, *outputs;
    ColiSpan *spans;
    const float **embedded;
    void *packed;
  } batch;
};

// Checks the checkpoint against the family and reads no weights.
ColiEngine *coli_engine_inspect(const ColiFamily *family, const ColiOptions *options, ColiError *error);
// Then this loads the dense weights, and the experts if they all have a slot.
bool coli_engine_load(ColiEngine *engine, const ColiOptions *options, ColiError *error);
// Both, with no usage history between them.
ColiEngine *coli_engine_open(const ColiFamily *family, const ColiOptions *options, ColiError *error);
// After its sessions.
void coli_engine_close(ColiEngine *engine);
