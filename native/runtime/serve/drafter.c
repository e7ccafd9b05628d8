#include "runtime/serve/drafter.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/base/memory.h"

static const double LEAST_ROW_COST = 0.05, USUAL_ROW_COST = 0.25, MARGIN = 1.25;
// Of decoding's time, what a head may spend on guesses that are only judged.
static const double PROBING_SHARE = 0.01;
static const float LEARNING_RATE = 1.0f / 12;

bool coli_drafter_open(ColiDrafter *drafter, int64_t depth, bool rereads, const char *corpus, int64_t vocabulary,
                       ColiError *error) {
  *drafter =
      (ColiDrafter){.depth = depth, .rereads = rereads, .offer_chances = {0.9f, 0.7f}, .row_cost = USUAL_ROW_COST};
  for (int match = 1; match <= COLI_LONGEST_MATCH; match++) drafter->chances[match] = 1 - 0.5f / (float)match;
  for (int step = 0; step < COLI_MAX_DRAFT; step++) drafter->head_chances[step] = 0.75f;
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
  if (draft->by_head) return &drafter->head_chances[index];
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

// Drafts those of the first `most` guesses that pay. Making each one costs `guess_cost` passes.
static void weigh(ColiDrafter *drafter, ColiDraft *draft, int64_t most, double guess_cost) {
  // Until a plain pass has been timed, there is nothing to compare a longer one with.
  for (double chance = 1; drafter->pass_seconds && draft->drafted < most; draft->drafted++) {
    double before = chance;
    chance *= *chance_at(drafter, draft, draft->drafted);
    double rows = 1 + (drafter->rereads ? (before - chance) * (double)(draft->drafted + 1) : 0);
    double gain = chance - MARGIN * drafter->row_cost * rows - guess_cost;
    if (gain < 0) break;
    draft->gain += gain;
  }
}

ColiDraft coli_draft(ColiDrafter *drafter, int32_t *tokens, int64_t count, const ColiOffer *offer, int64_t room) {
  ColiDraft draft = {.count = coli_min(offer->count, drafter->depth), .offered = offer->count};
  for (int64_t i = 0; i < draft.count; i++) draft.tokens[i] = tokens[count + i] = offer->tokens[i];
  look_up(drafter, tokens, count + draft.count, &draft);
  weigh(drafter, &draft, coli_min(draft.count, room), 0);
  return draft;
}

ColiDraft coli_plan_head_draft(ColiDrafter *drafter, const ColiDraft *other, int64_t room, bool eager) {
  int64_t most = coli_max(coli_min(drafter->depth, room), 0);
  ColiDraft draft = {.by_head = true, .match = other->count ? other->match : 0, .rival = other->tokens[0]};
  if (other->offered) return draft;
  double step_cost = drafter->pass_seconds ? drafter->head_seconds / drafter->pass_seconds : 0;
  weigh(drafter, &draft, most, step_cost);
  if (eager) draft.drafted = most;
  if (!eager && other->gain > draft.gain) return draft;
  // A step that is never guessed could never prove itself again.
  bool probes =
      draft.drafted < most && drafter->pass_seconds && (double)++drafter->head_rest * PROBING_SHARE >= step_cost;
  if (probes) drafter->head_rest = 0;
  draft.count = draft.drafted + probes;
  return draft;
}

// One slow step, such as the first, must not end all drafts.
void coli_drafter_time_head(ColiDrafter *drafter, double seconds) {
  double *usual = &drafter->head_seconds;
  *usual += (seconds - *usual) * (!*usual || seconds < *usual / 2 ? 1 : LEARNING_RATE);
}

static void learn(float *chance, bool right) { *chance += LEARNING_RATE * (right - *chance); }

void coli_drafter_judge(ColiDrafter *drafter, const ColiDraft *draft, int64_t index, int32_t token) {
  if (index >= draft->count) return;
  learn(chance_at(drafter, draft, index), token == draft->tokens[index]);
  if (draft->by_head && draft->match && index == 0)
    learn(&drafter->chances[coli_min(draft->match, COLI_LONGEST_MATCH)], token == draft->rival);
}

void coli_drafter_time(ColiDrafter *drafter, int64_t rows, double seconds) {
  if (rows == 1) {
    drafter->pass_seconds += (seconds - drafter->pass_seconds) * (drafter->pass_seconds ? LEARNING_RATE : 1);
    // A cost that stopped all drafts would never be measured again.
    if (drafter->row_cost > USUAL_ROW_COST) drafter->row_cost += (USUAL_ROW_COST - drafter->row_cost) / 256;
  } else if (drafter->pass_seconds) {
    double cost = (seconds / drafter->pass_seconds - 1) / (double)(rows - 1);
    drafter->row_cost += LEARNING_RATE * (fmin(fmax(cost, LEAST_ROW_COST), 1) - drafter->row_cost);
  }
}
