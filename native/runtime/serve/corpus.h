// Token ids to draft from, indexed by what precedes each.
#pragma once

#include "runtime/base/error.h"

// Matches are told apart up to this many tokens.
enum { COLI_LONGEST_MATCH = 8 };

typedef struct {
  int32_t *ids;   // with -1 ahead of the first span, and after each
  int32_t *order; // places that follow a token and hold one, sorted by the tokens before them, the nearest first
  int64_t places;
} ColiCorpus;

// Colibrì's format: decimal ids between white space or commas, and -1 between spans. Close it after a failure too.
bool coli_corpus_open(ColiCorpus *corpus, const char *path, int64_t vocabulary, ColiError *error);
void coli_corpus_close(ColiCorpus *corpus);
// How many of the last of `count` tokens it has in a row, at best. `next` receives what follows them there.
int64_t coli_corpus_find(const ColiCorpus *corpus, const int32_t *tokens, int64_t count, const int32_t **next);
