// Guesses a turn's next tokens: first those that the launcher offers, and then what followed the last ones earlier, in
// its context or in a corpus; or else with the model's own head. A guess goes into a pass only while its chance of
// saving one is worth the time that one more row takes, and that the head does.
#pragma once

#include "runtime/serve/corpus.h"

// Tokens that a grammar forces next. The model may yet spell their text with others.
typedef struct {
  int32_t tokens[COLI_MAX_DRAFT + 1];
  int64_t count;
} ColiOffer;

typedef struct {
  int32_t tokens[COLI_MAX_DRAFT];
  int64_t count;   // guessed
  int64_t drafted; // of those, in the pass
  int64_t offered; // the length of the offer that the guess starts with, which it may cut short
  int64_t match;   // tokens that the rest of the guess rests on
  double gain;     // passes that it should save, less what it costs
  bool by_head;
  int32_t rival; // of a head's: the first guess of the look-up that it replaced, if that had a `match`
} ColiDraft;

typedef struct {
  int64_t depth;
  bool rereads; // a rejection makes the session read the accepted tokens again
  ColiCorpus corpus;
  float chances[COLI_LONGEST_MATCH + 1]; // by the length of the match: that the next token is the same too
  float offer_chances[2]; // of an offer's other tokens, and of its last, which often joins the text after it
  uint8_t *leads;         // a bit for each token: an offer has followed it
  double pass_seconds;    // of one row
  double row_cost;        // of each further one, as a share of that; extra expert reads included
  float head_chances[COLI_MAX_DRAFT]; // by step
  double head_seconds;                // of one step
  int64_t head_rest;                  // passes since it last guessed further than pays
} ColiDrafter;

// `corpus` may be NULL. Close it after a failure too.
bool coli_drafter_open(ColiDrafter *drafter, int64_t depth, bool rereads, const char *corpus, int64_t vocabulary,
                       ColiError *error);
void coli_drafter_close(ColiDrafter *drafter);
// Of what follows `count` tokens, which the offer must fit behind. At most `room` are drafted.
ColiDraft coli_draft(ColiDrafter *drafter, int32_t *tokens, int64_t count, const ColiOffer *offer, int64_t room);
// How many steps the head is to guess, and how many of those to draft, in place of `other`. With no `count`, that
// stays. An `eager` one drafts all that there is room for.
ColiDraft coli_plan_head_draft(ColiDrafter *drafter, const ColiDraft *other, int64_t room, bool eager);
void coli_drafter_time_head(ColiDrafter *drafter, double seconds);
// An offer comes a moment after the token that it follows, so a pass waits only where one has come before.
void coli_drafter_note_lead(ColiDrafter *drafter, int32_t token);
bool coli_drafter_expects_offer(const ColiDrafter *drafter, int32_t token);
// What came at place `index`, when all guesses before it were right. Those that were not drafted teach as much.
void coli_drafter_judge(ColiDrafter *drafter, const ColiDraft *draft, int64_t index, int32_t token);
// A decode pass of one turn alone.
void coli_drafter_time(ColiDrafter *drafter, int64_t rows, double seconds);
