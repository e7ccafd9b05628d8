// What a forward pass sees: a batch of rows, each a token of some session at some position.
#pragma once

#include "runtime/base/pool.h"
#include "runtime/model/meter.h"
#include "runtime/storage/matrix.h"

// Kernels and forward passes are compiled once for each instruction set, and this gives each copy its own symbol.
// The choice is made once, for the whole pass; every call inside it is direct.
#define COLI_KERNEL(name) __asm__(COLI_TEXT(__USER_LABEL_PREFIX__) #name "_" COLI_TEXT(COLI_ISA))

typedef enum {
  COLI_STATE_CONTEXT,  // an entry for all of the context
  COLI_STATE_WINDOW,   // a ring, for a window of tokens and COLI_UNDO_TOKENS more
  COLI_STATE_HISTORY,  // the same in float32 always
  COLI_STATE_SEQUENCE, // one entry, in float32. It holds anything at position 0, so kernels clear it there.
  COLI_STATE_RECENT,   // a history that only drafts need, so it never keeps a session from going back
} ColiStateExtent;

// State that a block keeps in every session: entries of `entry_values` values, each for `entry_tokens` tokens.
typedef struct {
  int64_t index; // into ColiSpan.state
  ColiStateExtent extent;
  ColiFormat format; // F32 or F16
  int64_t entry_values, entry_tokens;
  int64_t entries;
} ColiState;

typedef enum { COLI_IMAGE, COLI_AUDIO, COLI_MODALITIES } ColiModality;

typedef struct {
  int64_t time, height, width;
} ColiGrid;

static inline int64_t coli_grid_cells(ColiGrid grid) { return grid.time * grid.height * grid.width; }

// An image or a sound in a sequence. Its tower turns `input` into `output`, whose rows take the place of embeddings.
typedef struct {
  ColiModality modality;
  ColiGrid grid, layout; // of the input rows, and of the output rows
  int64_t position;      // of the first output row in the sequence
  float *input, *output;
} ColiMedia;

// Consecutive rows of the batch that continue one session.
typedef struct {
  void *const *state;
  int64_t position; // of the first row
  int64_t row, rows;
  const ColiMedia *media; // all of the sequence's, by position
  int64_t media_count;
} ColiSpan;

// Activations at one point of a forward pass, for consecutive positions of one session.
typedef struct {
  int64_t layer;
  const char *point, *block;
  int64_t position, rows, width;
  const float *input, *output; // [rows][width]; only sublayers have an input
} ColiTrace;

typedef struct {
  void *context;
  void (*see)(void *context, const ColiTrace *trace);
} ColiTracer;

typedef struct ColiMultiplier ColiMultiplier;

typedef struct {
  ColiPool *pool;
  ColiError *error; // once it is set, the pass's results are void
  bool exact;       // activations stay in float32
  int64_t rows;
  int32_t *tokens, *positions; // [rows]
  int64_t span_count;
  const ColiSpan *spans;
  int64_t output_count;
  int32_t *outputs; // the rows that want logits, ascending
  float *logits;    // [output_count][vocabulary]
  void *packed;     // room for the rows of the widest matrix's input, as int8
  float *hidden;    // [rows][width] With a draft head: the states that go to it, and the one that it answers
  ColiTracer tracer;
  ColiMeter *meter; // or NULL
  // [rows] A tower's output for the row, or NULL for text. The token of such a row is its tower's placeholder.
  const float **embedded;
  // Only in a tower's pass, which has no spans. It starts with a row for each cell of the grid, and ends with one for
  // each of the layout. Scratch has room for the more of the two.
  const ColiMedia *encoding;
  ColiMultiplier *multiplier; // of the matrices that have an address on a GPU
} ColiRun;

// A trace point also ends a phase.
static inline void coli_trace(const ColiRun *run, int64_t layer, const char *point, const char *block,
                              const float *input, const float *output, int64_t width) {
  if (run->meter) coli_meter_reach(run->meter, point);
  if (!run->tracer.see || run->rows == 0 || !coli_ok(run->error)) return;
  run->tracer.see(run->tracer.context,
                  &(ColiTrace){layer, point, block, run->positions[0], run->rows, width, input, output});
}

static inline int64_t coli_entry_bytes(const ColiState *state) {
  return state->entry_values * coli_float_bytes(state->format);
}

// Entries are numbered from the sequence's start; a ring wraps them.
static inline void *coli_state_entry(const ColiSpan *span, const ColiState *state, int64_t entry) {
  return (char *)span->state[state->index] +
         (entry < state->entries ? entry : entry % state->entries) * coli_entry_bytes(state);
}

static inline const ColiSpan *coli_span_of(const ColiRun *run, int64_t row) {
  const ColiSpan *span = run->spans;
  while (row >= span->row + span->rows) span++;
  return span;
}
