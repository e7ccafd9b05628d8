// One row of the table, and the buffers that its body asks for. The first pass makes them; later ones get them again.
#pragma once

#include "cases/cases.h"

typedef enum {
  BUFFER_SCRATCH,
  BUFFER_INPUT,
  BUFFER_FLOATS, // this and those below are outputs
  BUFFER_HALVES,
  BUFFER_INTEGERS,
  BUFFER_ROUTES,
} BufferKind;

// Bytes after each buffer that must keep their value. AddressSanitizer has a gap of its own, which catches reads too.
#ifdef COLI_SANITIZE
enum { GUARD_BYTES = 0 };
#else
enum { GUARD_BYTES = 64 };
#endif

typedef struct {
  BufferKind kind;
  int64_t bytes;
  char *data, *initial;
  char *portable, *one_thread; // earlier results
  double *reference;
  void (*close)(void *data);
  ColiArena arena;
} Buffer;

enum { MAX_BUFFERS = 128, MAX_SPANS = 2, MAX_STATES = 8 };

typedef struct {
  const ColiCases *cases;
  const int64_t *sizes;
  bool timed;
  ColiError error;
  uint64_t random;
  Buffer buffers[MAX_BUFFERS];
  int buffer_count, buffers_taken;
  ColiRun run;
  ColiSpan spans[MAX_SPANS];
  void *states[MAX_SPANS][MAX_STATES];
  int state_count;
  double tolerance, seconds;
  int64_t macs, bytes;
} Trial;

extern Trial trial;

void trial_begin(const ColiCases *cases, int64_t row);
// Puts every buffer back as it was, and runs the body.
void trial_pass(int isa, ColiPool *pool);
void trial_end(void);

// The body's next buffer. On the first pass, `*is_new` says to fill it and then hand it to trial_keep.
Buffer *trial_buffer(BufferKind kind, int64_t bytes, bool *is_new);
void trial_keep(Buffer *buffer);
uint64_t trial_random(void);
// Ends the runner, for what goes wrong around a kernel.
void trial_require(bool condition, const char *problem);
void *trial_copy(void *to, const Buffer *buffer);

typedef struct {
  double error; // the largest, as a share of its buffer's largest value
  char problem[256];
} Verdict;

// Judges a pass on one thread. The portable one comes first, and is kept for the others.
void judge_results(Verdict *verdict, bool is_portable);
// Judges a pass on several, against the last on one.
void judge_threads(Verdict *verdict, int threads);
