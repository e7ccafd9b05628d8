// A tower turns an image or a sound into rows of a prompt. It is bound and loaded at its first use, so a faulty or
// missing one costs text nothing.
#pragma once

#include "runtime/model/family.h"

typedef struct {
  const ColiTowerProgram *program;
  const char *name; // "image" or "audio"
  void *model;
  ColiTowerSizes sizes;
  ColiError fault; // why it can never run
  bool bound, loaded;
  ColiBinder binder;
  ColiArena weights;
  int32_t *positions;
  void *packed;
} ColiTower;

// These two answer by `fault`. `text` is the text model's.
void coli_tower_configure(ColiTower *tower, const ColiFamily *family, ColiModality modality, const ColiModelSizes *text,
                          ColiConfig config);
// Checks it against the checkpoint, once, and reads no weights.
bool coli_tower_bind(ColiTower *tower, const ColiBinder *text);
bool coli_tower_owns(const ColiTower *tower, const ColiTensor *tensor);
// Whether its config and any of its tensors are in the checkpoint.
bool coli_tower_is_stored(const ColiTower *tower, const ColiCatalog *catalog);

// Fills the item's `output`, from the heap. Scratch is taken for this item alone.
bool coli_tower_encode(ColiTower *tower, const ColiBinder *text, ColiLoader *loader, int isa, ColiMedia *item,
                       ColiError *error);
void coli_tower_close(ColiTower *tower);
