// An engine's options, from its flags and its environment. The table of launcher/settings.ts says what they are.
#pragma once

#include <stdio.h>

#include "runtime/history/history.h"

// Its texts point into the words, the environment and itself, so it is not copied.
typedef struct {
  ColiOptions options;
  ColiHistoryOptions history;
  int64_t slots;
  const char *out;
  int64_t shard_bytes;
  bool numa;
  char items[16384]; // of the variables that are lists
  size_t item_bytes;
} ColiArguments;

// A variable's value in UTF-8, or NULL.
typedef const char *ColiEnvironment(const char *name);

// Sets the defaults, then reads the variables of the settings that have no flag among `words`, then the flags.
// `words` ends with NULL. With a NULL `environment`, no variable is read.
bool coli_arguments_read(ColiArguments *arguments, char *const *words, ColiEnvironment *environment, ColiError *error);
// Names the variables that are set and can do nothing for this engine.
void coli_arguments_remark(const ColiEngine *engine, ColiEnvironment *environment, FILE *output);
// A line for each flag and variable.
void coli_arguments_describe(FILE *output);
