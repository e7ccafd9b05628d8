// Guesses a turn's next tokens from what followed its last ones earlier, in its context or in a corpus. A guess goes
// into a pass only while its chance of saving one is worth the time that one more row takes.
#pragma once

#include "runtime/serve/corpus.h"

typedef struct {
  int32_t tokens[COLI_MAX_DRAFT];
  int64_t count;   // guessed
  int64_t drafted; // of those, in the pass
  int64_t match;   // tokens that the guess rests on
} ColiDraft;

typedef struct {
  int64_t depth;
  bool rereads; // a rejection makes the session read the accepted tokens again
  ColiCorpus corpus;
  float chances[COLI_LONGEST_MATCH + 1]; // by the length of the match: that the next token is the same too
  double pass_seconds;                   // of one row
  double row_cost;                       // of each further one, as a share of that; extra expert reads included
} ColiDrafter;

// `corpus` may be NULL. Close it after a failure too.
bool coli_drafter_open(ColiDrafter *drafter, int64_t depth, bool rereads, const char *corpus, int64_t vocabulary,
                       ColiError *error);
void coli_drafter_close(ColiDrafter *drafter);
// Of what follows `count` tokens. At most `room` are drafted.
ColiDraft coli_draft(const ColiDrafter *drafter, const int32_t *tokens, int64_t count, int64_t room);
// What came at place `index`, when all guesses before it were right. Those that were not drafted teach as much.
void coli_drafter_judge(ColiDrafter *drafter, const ColiDraft *draft, int64_t index, int32_t token);
// A decode pass of one turn alone.
void coli_drafter_time(ColiDrafter *drafter, int64_t rows, double seconds);
