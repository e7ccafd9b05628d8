// A libFuzzer target, linked into each engine. COLI_FUZZ_FOLDER holds a tiny checkpoint, and each input replaces the
// file that COLI_FUZZ_FILE names there. Whatever loads must also run without touching memory that isn't its own.
// Without COLI_FUZZ_FILE, an input is what the launcher sends to an engine of that checkpoint.
#include <stdio.h>
#include <stdlib.h>

#include "frames.h"
#include "runtime/model/session.h"

enum { TOKENS = 12, CHUNK = 5 };

static void replace_file(const char *folder, const uint8_t *data, size_t size) {
  char path[4096];
  snprintf(path, sizeof path, "%s/%s", folder, getenv("COLI_FUZZ_FILE"));
  // A safetensors input is the header alone, written over the start of the file, so that its tensors still have data.
  FILE *file = fopen(path, strstr(path, ".safetensors") ? "r+b" : "wb");
  if (!file || fwrite(data, 1, size, file) != size || fclose(file) != 0) abort();
}

static void run_some_tokens(ColiEngine *engine, ColiError *error) {
  static const int32_t tokens[CHUNK] = {0};
  ColiSession *session = coli_session_open(engine, error);
  float *logits = coli_allocate(engine->sizes.logits, sizeof *logits, error);
  while (coli_ok(error) && session->length + CHUNK <= engine->context) {
    coli_append(engine, &(ColiAppend){session, tokens, CHUNK, 1}, 1, logits, error);
  }
  free(logits);
  coli_session_close(session);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  if (!getenv("COLI_FUZZ_FILE")) return fuzz_frames(data, size);
  ColiOptions options = {
      .folder = getenv("COLI_FUZZ_FOLDER"), .context = TOKENS, .chunk = CHUNK, .store.cap = 1, .threads = 1};
  replace_file(options.folder, data, size);
  ColiError error = {0};
  ColiEngine *engine = coli_engine_open(&coli_family, &options, &error);
  if (engine) run_some_tokens(engine, &error);
  if (!engine && !error.message[0]) abort(); // a refusal always says why
  coli_engine_close(engine);
  return 0;
}

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size);

// Random bytes seldom stay JSON, so half of the mutations only change a number, in place.
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed) {
  static const char *const numbers[] = {"0",  "1",  "2",   "3",   "5",   "9",   "17",
                                        "64", "-1", "999", "1e3", "1e7", "9e9", "1e99"};
  size_t start = size ? coli_hash(seed, "start", 5) % size : 0;
  while (start < size && (data[start] < '0' || data[start] > '9')) start++;
  size_t end = start;
  while (end < size && data[end] >= '0' && data[end] <= '9') end++;
  const char *number = numbers[coli_hash(seed, "number", 6) % (size_t)COLI_COUNT(numbers)];
  size_t length = strlen(number), changed = size - (end - start) + length;
  if (seed % 2 || start == size || changed > max_size) return LLVMFuzzerMutate(data, size, max_size);
  memmove(data + start + length, data + end, size - end);
  memcpy(data + start, number, length);
  return changed;
}
