#include "runtime/serve/drafter.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/base/memory.h"

static const double LEAST_ROW_COST = 0.05, USUAL_ROW_COST = 0.25, MARGIN = 1.25;
static const float LEARNING_RATE = 1.0f / 12;

bool coli_drafter_open(ColiDrafter *drafter, int64_t depth, bool rereads, const char *corpus, int64_t vocabulary,
                       ColiError *error) {
  *drafter =
      (ColiDrafter){.depth = depth, .rereads = rereads, .offer_chances = {0.9f, 0.7f}, .row_cost = USUAL_ROW_COST};
  for (int match = 1; match <= COLI_LONGEST_MATCH; match++) drafter->chances[match] = 1 - 0.5f / (float)match;
  drafter->leads = coli_allocate(coli_ceil_div(vocabulary, 8), 1, error);
  return drafter->leads && (!corpus || coli_corpus_open(&drafter->corpus, corpus, vocabulary, error));
}

void coli_drafter_close(ColiDrafter *drafter) {
  coli_corpus_close(&drafter->corpus);
  free(drafter->leads);
}

void coli_drafter_note_lead(ColiDrafter *drafter, int32_t token) {
  drafter->leads[token / 8] |= (uint8_t)(1 << token % 8);
}

bool coli_drafter_expects_offer(const ColiDrafter *drafter, int32_t token) {
  return drafter->leads[token / 8] >> token % 8 & 1;
}

// The latest of the longest earlier matches of the last tokens. `next` receives the place after it.
static int64_t find_in_context(const int32_t *tokens, int64_t count, int64_t *next) {
  int64_t best = 0;
  for (int64_t end = count - 1; end > 0 && best < COLI_LONGEST_MATCH; end--) {
    int64_t length = 0, most = coli_min(end, COLI_LONGEST_MATCH);
    while (length < most && tokens[end - 1 - length] == tokens[count - 1 - length]) length++;
    if (length <= best) continue;
    best = length;
    *next = end;
  }
  return best;
}

// That the guess at `index` is right, if those before it are.
static float *chance_at(ColiDrafter *drafter, const ColiDraft *draft, int64_t index) {
  if (index < draft->offered) return &drafter->offer_chances[index == draft->offered - 1];
  return &drafter->chances[coli_min(draft->match + index - draft->offered, COLI_LONGEST_MATCH)];
}

// Lengthens the draft, whose tokens are the last of the `count`.
static void look_up(const ColiDrafter *drafter, const int32_t *tokens, int64_t count, ColiDraft *draft) {
  const int32_t *stored = NULL, *guessed = draft->tokens + draft->count;
  int64_t next = 0, in_context = find_in_context(tokens, count, &next);
  draft->match = coli_max(in_context, coli_corpus_find(&drafter->corpus, tokens, count, &stored));
  for (; draft->match && draft->count < drafter->depth; draft->count++, next++) {
    // A match may run into its own guesses, as a repeating pattern does.
    int32_t token = draft->match > in_context ? *stored++ : next < count ? tokens[next] : guessed[next - count];
    if (token < 0) break;
    draft->tokens[draft->count] = token;
  }
}

ColiDraft coli_draft(ColiDrafter *drafter, int32_t *tokens, int64_t count, const ColiOffer *offer, int64_t room) {
  ColiDraft draft = {.count = coli_min(offer->count, drafter->depth), .offered = offer->count};
  for (int64_t i = 0; i < draft.count; i++) draft.tokens[i] = tokens[count + i] = offer->tokens[i];
  look_up(drafter, tokens, count + draft.count, &draft);
  // Until a plain pass has been timed, there is nothing to compare a longer one with.
  for (double chance = 1; drafter->pass_seconds && draft.drafted < coli_min(draft.count, room); draft.drafted++) {
    double before = chance;
    chance *= *chance_at(drafter, &draft, draft.drafted);
    double rows = 1 + (drafter->rereads ? (before - chance) * (double)(draft.drafted + 1) : 0);
    if (chance < MARGIN * drafter->row_cost * rows) break;
  }
  return draft;
}

void coli_drafter_judge(ColiDrafter *drafter, const ColiDraft *draft, int64_t index, int32_t token) {
  if (index >= draft->count) return;
  float *chance = chance_at(drafter, draft, index);
  *chance += LEARNING_RATE * ((token == draft->tokens[index]) - *chance);
}

void coli_drafter_time(ColiDrafter *drafter, int64_t rows, double seconds) {
  if (rows == 1) {
    drafter->pass_seconds += (seconds - drafter->pass_seconds) * (drafter->pass_seconds ? LEARNING_RATE : 1);
    // A cost that stopped all drafts would never be measured again.
    if (drafter->row_cost > USUAL_ROW_COST) drafter->row_cost += (USUAL_ROW_COST - drafter->row_cost) / 128;
  } else if (drafter->pass_seconds) {
    double cost = (seconds / drafter->pass_seconds - 1) / (double)(rows - 1);
    drafter->row_cost += LEARNING_RATE * (fmin(fmax(cost, LEAST_ROW_COST), 1) - drafter->row_cost);
  }
}
