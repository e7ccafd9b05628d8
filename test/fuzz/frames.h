// Serves one input. A last frame after it must be answered, and all the output must be whole frames.
#pragma once

#include <stdlib.h>

#include "runtime/serve/codec.h"
#include "runtime/serve/server.h"

static const char last_frame[] = "STOP the-last\n", last_answer[] = "ERROR the-last NOT_FOUND\n";

// Up to the end of the last whole frame.
static size_t whole_frames(const uint8_t *data, size_t size) {
  size_t end = 0;
  FILE *input = size ? fmemopen((void *)data, size, "rb") : NULL;
  for (ColiFrame frame = {0}; input && coli_frame_read(input, &frame, 1 << 20); coli_frame_clear(&frame))
    end = (size_t)ftell(input);
  if (input) fclose(input);
  return end;
}

static bool starts_with_one(const char *line, const char *const *words) {
  for (; *words; words++) {
    if (strncmp(line, *words, strlen(*words)) == 0) return true;
  }
  return false;
}

static bool is_in_step(const char *at, const char *end, bool expects_last) {
  static const char *const with_payload[] = {"DATA ", "ECHO ", "LOGITS ", "STATE ", "TRACE ", NULL};
  static const char *const endings[] = {"DONE ", "ERROR ", NULL};
  static const char *const others[] = {"\x01\x01READY", "CAPS ",     "STAT ",      "HWINFO ", "TIERS ",
                                       "EMAP ",         "HITS ",     "HITL ",      "PROF ",   "ACCEPT ",
                                       "WAIT ",         "RESTORED ", "REACHABLE ", NULL};
  int64_t unended = 0;
  for (const char *newline; at < end; at = newline + 1) {
    if (!(newline = memchr(at, '\n', (size_t)(end - at)))) return false;
    if (strncmp(at, last_answer, strlen(last_answer)) == 0) expects_last = false;
    unended += (strncmp(at, "ACCEPT ", 7) == 0) - (unended > 0 && starts_with_one(at, endings));
    if (starts_with_one(at, with_payload)) {
      newline += strtoll(strchr(strchr(at, ' ') + 1, ' '), NULL, 10) + 1;
      if (newline >= end || *newline != '\n') return false;
    } else if (!starts_with_one(at, endings) && !starts_with_one(at, others)) {
      return false;
    }
  }
  return !expects_last && unended == 0;
}

static int fuzz_frames(const uint8_t *data, size_t size) {
  static ColiEngine *engine;
  static ColiHistory *history;
  ColiError error = {0};
  if (!engine) {
    ColiOptions options = {.folder = getenv("COLI_FUZZ_FOLDER"), .context = 8, .chunk = 5, .threads = 1};
    if (!(engine = coli_engine_inspect(&coli_family, &options, &error))) abort();
    if (!(history = coli_history_open(engine, &options, &(ColiHistoryOptions){0}, &error))) abort();
  }
  // What is left of a frame that was cut short comes after the last.
  size_t whole = whole_frames(data, size), added = strlen(last_frame), answer_size;
  char *sent = malloc(size + added), *answers;
  memcpy(sent, data, whole);
  memcpy(sent + whole, last_frame, added);
  memcpy(sent + whole + added, data + whole, size - whole);
  FILE *input = fmemopen(sent, size + added, "rb"), *output = open_memstream(&answers, &answer_size);
  if (!coli_serve(engine, history, 3, 0, input, output, &error)) abort();
  fclose(input);
  fclose(output);
  if (!is_in_step(answers, answers + answer_size, !memmem(data, size, "the-last", 8))) abort();
  free(answers);
  free(sent);
  return 0;
}
