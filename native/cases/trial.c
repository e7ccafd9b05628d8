#include "cases/trial.h"

#include <stdlib.h>

Trial trial;

void trial_require(bool condition, const char *problem) {
  if (condition && coli_ok(&trial.error)) return;
  fprintf(stderr, "%s\n", coli_ok(&trial.error) ? problem : trial.error.message);
  _Exit(1);
}

// SplitMix64.
uint64_t trial_random(void) {
  uint64_t bits = trial.random += 0x9e3779b97f4a7c15u;
  bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9u;
  bits = (bits ^ bits >> 27) * 0x94d049bb133111ebu;
  return bits ^ bits >> 31;
}

void *trial_copy(void *to, const Buffer *buffer) {
  if (!to) to = coli_allocate(buffer->bytes + GUARD_BYTES, 1, &trial.error);
  trial_require(to, "Out of memory.");
  return memcpy(to, buffer->data, (size_t)(buffer->bytes + GUARD_BYTES));
}

Buffer *trial_buffer(BufferKind kind, int64_t bytes, bool *is_new) {
  trial_require(trial.buffers_taken < MAX_BUFFERS && bytes >= 0,
                "A row asks for too many buffers, or a negative size.");
  Buffer *buffer = &trial.buffers[trial.buffers_taken++];
  if ((*is_new = trial.buffers_taken > trial.buffer_count)) {
    trial.buffer_count++;
    *buffer = (Buffer){.kind = kind, .bytes = bytes};
    coli_arena_reserve(&buffer->arena, bytes + GUARD_BYTES);
    trial_require(coli_arena_commit(&buffer->arena, "a row's buffer", &trial.error), "Out of memory.");
    buffer->data = coli_arena_take(&buffer->arena, bytes + GUARD_BYTES);
    memset(buffer->data + bytes, 0xa5, GUARD_BYTES);
  }
  trial_require(buffer->kind == kind && buffer->bytes == bytes, "A row must ask for the same buffers every time.");
  return buffer;
}

void trial_keep(Buffer *buffer) { buffer->initial = trial_copy(NULL, buffer); }

void *case_scratch(int64_t bytes) {
  bool is_new;
  return trial_buffer(BUFFER_SCRATCH, bytes, &is_new)->data;
}

void case_past(int64_t tokens) {
  ColiRun *run = &trial.run;
  trial_require(trial.state_count == 0, "case_past must come before case_state.");
  int64_t second = trial.timed ? 0 : run->rows / 3, first = run->rows - second;
  trial.spans[0] = (ColiSpan){.state = trial.states[0], .position = tokens, .rows = first};
  trial.spans[1] = (ColiSpan){.state = trial.states[1], .row = first, .rows = second};
  run->span_count = second > 0 ? 2 : 1;
  for (int64_t row = 0; row < run->rows; row++)
    run->positions[row] = (int32_t)(row < first ? tokens + row : row - first);
}

void case_tolerance(double tolerance) { trial.tolerance = tolerance; }
void case_macs(int64_t count) { trial.macs = count; }
void case_bytes(int64_t count) { trial.bytes = count; }

static double started;
void case_start_clock(void) { started = coli_os_seconds(); }
void case_stop_clock(void) { trial.seconds = coli_os_seconds() - started; }

void trial_begin(const ColiCases *cases, int64_t row) {
  const int64_t *sizes = (const int64_t *)cases->rows + row * (cases->size_count + 1);
  // A row's values depend on its own sizes only, so adding a row changes no other.
  trial = (Trial){.cases = cases,
                  .sizes = sizes,
                  .timed = sizes[cases->size_count],
                  .random = coli_hash(1, sizes, cases->size_count * (int64_t)sizeof *sizes)};
  trial_require(sizes[0] > 0, "A row's first size is the rows of its batch, and must be at least 1.");
}

static void begin_batch(ColiPool *pool) {
  int64_t rows = trial.sizes[0];
  int32_t *numbers = case_scratch(3 * rows * (int64_t)sizeof *numbers);
  trial.run = (ColiRun){.pool = pool,
                        .error = &trial.error,
                        .rows = rows,
                        .tokens = numbers,
                        .positions = numbers + rows,
                        .spans = trial.spans,
                        .outputs = numbers + 2 * rows};
  for (int64_t row = 0; row < rows; row++) {
    trial.run.tokens[row] = (int32_t)(coli_hash(0, &row, sizeof row) % CASE_VOCABULARY);
    if ((rows - row) % 2) trial.run.outputs[trial.run.output_count++] = (int32_t)row;
  }
  case_past(0);
}

void trial_pass(int isa, ColiPool *pool) {
  coli_isa_use(isa);
  for (Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++) {
    if (buffer->kind > (trial.timed ? BUFFER_INPUT : BUFFER_SCRATCH))
      memcpy(buffer->data, buffer->initial, (size_t)(buffer->bytes + GUARD_BYTES));
  }
  trial.buffers_taken = trial.state_count = 0;
  trial.tolerance = trial.cases->tolerance;
  trial.seconds = NAN;
  begin_batch(pool);
  trial.cases->call(&trial.run, trial.sizes, isa);
  trial_require(!isnan(trial.seconds), "The body never reaches COLI_CALL.");
}

void trial_end(void) {
  while (trial.buffer_count > 0) {
    Buffer *buffer = &trial.buffers[--trial.buffer_count];
    if (buffer->close) buffer->close(buffer->data);
    free(buffer->initial);
    free(buffer->portable);
    free(buffer->one_thread);
    free(buffer->reference);
    coli_arena_free(&buffer->arena);
  }
}
