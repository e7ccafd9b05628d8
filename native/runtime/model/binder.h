// Generated glue declares a model to the binder: tensors, state and scratch. The binder checks each against the
// checkpoint and notes where it belongs; memory comes later, once everything is known to be there.
// The planner walks the same declarations in TypeScript (launcher/model/declarations.ts).
#pragma once

#include "runtime/model/run.h"
#include "runtime/storage/expert_store.h"

// How far --quant may go for a matrix.
typedef enum { COLI_ANY_PRECISION, COLI_AT_LEAST_INT8, COLI_AS_STORED } ColiPrecision;

// A tensor, or some of its rows. In `name`, {layer} and {expert} stand for the current ones.
typedef struct {
  const char *name;
  ColiShape shape;
  ColiRows rows; // all if `step` is 0
} ColiView;

#define COLI_SHAPE(...) ((ColiShape){COLI_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define COLI_TENSOR(tensor, ...) ((ColiView){.name = tensor, .shape = COLI_SHAPE(__VA_ARGS__)})

static inline ColiView coli_rows_of(ColiView view, int64_t first, int64_t count, int64_t step) {
  view.rows = (ColiRows){first, count, step};
  return view;
}

typedef struct {
  ColiSource source;
  ColiMatrix *matrix; // where it goes: one of these two
  const float **vector;
} ColiWeight;

typedef struct {
  void *pointer; // the address of the glue's pointer
  int64_t bytes;
} ColiBuffer;

typedef struct {
  ColiCatalog *catalog;
  ColiExpertStore *experts;
  const char *config_path;
  ColiQuant quant;
  bool exact;
  int64_t context, chunk;
  ColiError *error;

  int64_t layer, expert;
  COLI_ARRAY(ColiWeight) weights;
  COLI_ARRAY(ColiBuffer) scratch;
  COLI_ARRAY(ColiState) states;
  int64_t widest_input;
} ColiBinder;

// Loop conditions: they set the current layer or expert, and stop at the first error.
bool coli_each_layer(ColiBinder *binder, int64_t layer, int64_t layers);
bool coli_each_expert(ColiBinder *binder, int64_t expert, int64_t experts);

// Refuses the config, with that message, unless the condition holds.
void coli_require(ColiBinder *binder, bool condition, const char *message);
bool coli_has_tensor(ColiBinder *binder, const char *name);

void coli_bind_matrix(ColiBinder *binder, ColiMatrix *matrix, ColiPrecision precision, ColiView view);
// Widened to float32.
void coli_bind_vector(ColiBinder *binder, const float **vector, ColiView view);
void coli_bind_experts(ColiBinder *binder, ColiExperts **experts, int64_t count);
void coli_bind_expert(ColiBinder *binder, ColiExperts *experts, int part, ColiView view);
// Tensors that match the pattern, in which * is any text, may be present without being read.
void coli_bind_unused(ColiBinder *binder, const char *pattern);

// Float16 unless the run is exact.
void coli_bind_token_state(ColiBinder *binder, ColiState *state, int64_t entry_values, int64_t entry_tokens);
// Bytes for each row of a chunk. A buffer that is declared again gets the larger size.
void coli_bind_scratch(ColiBinder *binder, void *pointer, int64_t row_bytes);

// Refuses any tensor that nothing claimed.
bool coli_binder_finish(ColiBinder *binder);
void coli_binder_free(ColiBinder *binder);
