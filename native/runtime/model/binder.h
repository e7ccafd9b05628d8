// Generated glue declares a model to the binder: tensors, state and scratch. The binder checks each against the
// checkpoint and notes where it belongs; memory comes later, once everything is known to be there.
// The planner walks the same declarations in TypeScript (launcher/model/declarations.ts).
#pragma once

#include "runtime/model/run.h"
#include "runtime/storage/expert_store.h"
#include "runtime/storage/table.h"

// How far --quant may go for a matrix. The last must be row-major in memory: floats, or codes with their scales.
typedef enum { COLI_ANY_PRECISION, COLI_AT_LEAST_INT8, COLI_AS_STORED, COLI_AS_FLOATS } ColiPrecision;

// What kernels do with a matrix, as codegen/matrix-use.ts derives it. A GPU can take over the first, but not the
// second.
enum { COLI_MULTIPLIED = 1, COLI_READ = 2 };

// A tensor, or some of its rows. In `name`, {root}, {layer} and {expert} stand for the current ones.
typedef struct {
  const char *name;
  ColiShape shape;
  ColiRows rows;   // all if `step` is 0
  bool transposed; // the shape ends in columns and rows
} ColiView;

#define COLI_SHAPE(...) ((ColiShape){COLI_COUNT(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define COLI_TENSOR(tensor, ...) ((ColiView){.name = tensor, .shape = COLI_SHAPE(__VA_ARGS__)})

static inline ColiView coli_transposed(ColiView view) {
  view.transposed = true;
  return view;
}

static inline ColiView coli_rows_of(ColiView view, int64_t first, int64_t count, int64_t step) {
  view.rows = (ColiRows){first, count, step};
  return view;
}

typedef struct {
  ColiSource source;
  ColiMatrix *matrix; // where it goes: one of these two
  const float **vector;
  int use;
  bool only_on_device; // a GPU has it, and loading passes it over
  uint64_t sample;     // coli_weight_sample, once it is loaded
} ColiWeight;

typedef struct {
  const ColiTensor *tensor; // I32 or I64
  const int64_t **values;
} ColiIntegers;

typedef struct {
  void *pointer; // the address of the glue's pointer
  int64_t bytes;
} ColiBuffer;

// A draft head's link to its model.
typedef struct {
  bool wanted;
  int64_t width;       // of a token's state; 0 until a head is bound
  ColiState recent;    // the last tokens' states
  float *fresh, *rows; // [chunk][width] those of the model's last pass, and of the head's
} ColiHeadBinding;

typedef struct {
  ColiCatalog *catalog;
  ColiExpertStore *experts;
  const char *config_path;
  ColiQuant quant;
  bool exact;
  int64_t context, chunk;
  ColiError *error;

  char root[COLI_NAME_BYTES / 4];
  int64_t layer, expert;
  int64_t layers; // of the model
  COLI_ARRAY(ColiWeight) weights;
  COLI_ARRAY(ColiIntegers) integers;
  COLI_ARRAY(ColiTable *) tables;
  COLI_ARRAY(ColiBuffer) scratch;
  COLI_ARRAY(ColiState) states;
  int64_t widest_input;
  ColiHeadBinding head;
} ColiBinder;

// Loop conditions: they set the current layer or expert, and stop at the first error.
bool coli_each_layer(ColiBinder *binder, int64_t layer, int64_t layers);
bool coli_each_expert(ColiBinder *binder, int64_t expert, int64_t experts);

// Refuses the config, with that message, unless the condition holds.
void coli_require(ColiBinder *binder, bool condition, const char *message);
// Refuses a context of more than `tokens`.
void coli_limit_context(ColiBinder *binder, int64_t tokens, const char *reason);
bool coli_has_tensor(ColiBinder *binder, const char *name);

// Whether a head is wanted and the checkpoint has the tensor, in which {layer} is `layer`. All that is bound from then
// on is the head's, and stays at int8 or better.
bool coli_bind_head(ColiBinder *binder, const char *tensor, int64_t layer, int64_t width);

// What only the family knows of its Colibrì containers. `overrides` and `meta` are a folder and a file beside the
// shards, or empty. It comes before any tensor.
void coli_bind_containers(ColiBinder *binder, ColiNibbles nibbles, const char *overrides, const char *meta);
// {root} becomes the first of the candidates, "a|b", that holds the tensor.
void coli_bind_root(ColiBinder *binder, const char *candidates, const char *tensor);
void coli_bind_matrix(ColiBinder *binder, ColiMatrix *matrix, ColiPrecision precision, int use, ColiView view);
// Widened to float32.
void coli_bind_vector(ColiBinder *binder, const float **vector, ColiView view);
// Widened to int64.
void coli_bind_integers(ColiBinder *binder, const int64_t **values, ColiView view);
void coli_bind_table_part(ColiBinder *binder, ColiTable *table, ColiView view);
void coli_bind_experts(ColiBinder *binder, ColiExperts **experts, int64_t count);
void coli_bind_expert(ColiBinder *binder, ColiExperts *experts, int part, ColiView view);
// In a pattern, * is any text.
bool coli_name_matches(const char *pattern, const char *name);
// Tensors that match the pattern may be present without being read.
void coli_bind_unused(ColiBinder *binder, const char *pattern);
void coli_bind_unused_layers(ColiBinder *binder, const char *pattern, int64_t first, int64_t count);

// Context and window state is float16 unless the run is exact.
void coli_bind_state(ColiBinder *binder, ColiState *state, ColiStateExtent extent, int64_t entry_values,
                     int64_t entry_tokens, int64_t window);
// Bytes for each row of a chunk. A buffer that is declared again gets the larger size.
void coli_bind_scratch(ColiBinder *binder, void *pointer, int64_t row_bytes);

// Refuses any tensor that nothing claimed.
bool coli_binder_finish(ColiBinder *binder);
void coli_binder_free(ColiBinder *binder);
