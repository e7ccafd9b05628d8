#include "runtime/model/tower.h"

#include <stdlib.h>

#include "runtime/model/placement.h"

void coli_tower_configure(ColiTower *tower, const ColiFamily *family, ColiModality modality, const ColiModelSizes *text,
                          ColiConfig config) {
  const ColiTowerProgram *program = tower->program = family->towers[modality];
  ColiError *fault = &tower->fault;
  tower->name = modality == COLI_IMAGE ? "image" : "audio";
  config = (ColiConfig){.root = config.root, .path = config.path, .error = fault};
  if (!program) {
    coli_fail(fault, COLI_ERROR_UNSUPPORTED, "The family %s takes no %s input.", family->id, tower->name);
  } else if (!coli_config_has(&config, program->when)) {
    coli_fail(fault, COLI_ERROR_UNSUPPORTED, "%s has no %s, so this model takes no %s input.", config.path,
              program->when, tower->name);
  } else if ((tower->model = coli_allocate(1, program->model_bytes, fault))) {
    tower->sizes = program->configure(tower->model, &config);
    if (tower->sizes.output_width != text->embedding) {
      coli_fail(fault, COLI_ERROR_FORMAT, "%s: the %s tower's rows have %lld values, but the embeddings have %lld.",
                config.path, tower->name, (long long)tower->sizes.output_width, (long long)text->embedding);
    } else if (tower->sizes.placeholder < 0 || tower->sizes.placeholder >= text->vocabulary) {
      coli_fail(fault, COLI_ERROR_FORMAT, "%s: the %s token, %lld, is past the vocabulary of %lld.", config.path,
                tower->name, (long long)tower->sizes.placeholder, (long long)text->vocabulary);
    }
  }
}

bool coli_tower_owns(const ColiTower *tower, const ColiTensor *tensor) {
  for (const char *const *pattern = tower->program->tensors; *pattern; pattern++) {
    if (coli_name_matches(*pattern, tensor->name)) return true;
  }
  return false;
}

bool coli_tower_is_stored(const ColiTower *tower, const ColiCatalog *catalog) {
  for (int64_t i = 0; tower->model && i < catalog->tensors.count; i++) {
    if (coli_tower_owns(tower, &catalog->tensors.items[i])) return true;
  }
  return false;
}

static void set_claimed(const ColiTower *tower, ColiCatalog *catalog, bool claimed) {
  for (int64_t i = 0; i < catalog->tensors.count; i++) {
    if (coli_tower_owns(tower, &catalog->tensors.items[i])) catalog->tensors.items[i].claimed = claimed;
  }
}

bool coli_tower_bind(ColiTower *tower, const ColiBinder *text) {
  if (tower->bound || !coli_ok(&tower->fault)) return coli_ok(&tower->fault);
  ColiBinder *binder = &tower->binder;
  *binder = (ColiBinder){.catalog = text->catalog,
                         .config_path = text->config_path,
                         .quant = text->quant,
                         .exact = text->exact,
                         .chunk = 1,
                         .error = &tower->fault};
  tower->bound = true;
  // The text model passed over these tensors. Each must have a block now.
  set_claimed(tower, binder->catalog, false);
  tower->program->bind(tower->model, binder);
  coli_bind_scratch(binder, &tower->positions, sizeof(int32_t));
  coli_bind_scratch(binder, &tower->packed, coli_packed_row_bytes(binder));
  coli_binder_finish(binder);
  set_claimed(tower, binder->catalog, true);
  return coli_ok(&tower->fault);
}

// A lack of memory or a failed read may pass, so the next item tries again.
static bool load(ColiTower *tower, const ColiBinder *text, ColiLoader *loader, ColiError *error) {
  if (!coli_tower_bind(tower, text)) return coli_fail(error, tower->fault.kind, "%s", tower->fault.message);
  if (tower->loaded) return true;
  coli_arena_free(&tower->weights);
  tower->weights = (ColiArena){0};
  return tower->loaded = coli_load_weights(&tower->binder, loader, &tower->weights, "a tower's weights", error);
}

bool coli_tower_encode(ColiTower *tower, const ColiBinder *text, ColiLoader *loader, int isa, ColiMedia *item,
                       ColiError *error) {
  int64_t rows = coli_grid_cells(item->grid), tokens = coli_grid_cells(item->layout);
  int64_t values = coli_size_mul(tokens, tower->sizes.output_width);
  ColiArena scratch = {0};
  if (load(tower, text, loader, error) && (item->output = coli_allocate(values, sizeof(float), error)) &&
      coli_place_scratch(&tower->binder, coli_max(rows, tokens), &scratch, "a tower's activations", error)) {
    for (int64_t row = 0; row < rows; row++) tower->positions[row] = (int32_t)row;
    ColiRun run = {.pool = loader->pool,
                   .error = error,
                   .exact = text->exact,
                   .rows = rows,
                   .positions = tower->positions,
                   .packed = tower->packed,
                   .encoding = item};
    tower->program->forward[isa](tower->model, &run);
  }
  coli_arena_free(&scratch);
  return coli_ok(error);
}

void coli_tower_close(ColiTower *tower) {
  coli_arena_free(&tower->weights);
  coli_binder_free(&tower->binder);
  free(tower->model);
}
