// Embeddings of the n-grams that end at each token, found by hashing into a table on disk.
#pragma once

#include "runtime/model/run.h"
#include "runtime/storage/table.h"

// The n-grams of 2 to `longest` tokens have `heads` buckets each. A bucket's row of the table is its offset plus the
// hash modulo its size, and the hash is the xor over the n-gram of id x the multiplier for that distance back.
typedef struct {
  const ColiTable *table;
  const int64_t *multipliers;     // [longest]
  const int64_t *sizes, *offsets; // [longest - 1][heads]
  const int64_t *token_ids;       // the id that each token is hashed as, under 2^24; NULL for its own
  float *ids;                     // scratch, [rows]
  const ColiState *history;       // of `ids`: longest - 1 rows
  int64_t longest, heads;
  int64_t pad;       // the token that stands before the sequence's start
  bool pad_breaks;   // an n-gram doesn't reach back past that token either
  bool media_breaks; // nor to a tower's row
} ColiNgrams;

// `out` is [rows][longest - 1][heads][the table's width].
void coli_ngram_embed(ColiRun *run, float *out, ColiNgrams ngrams) COLI_KERNEL(coli_ngram_embed);
