// Runs the drafter against a made-up clock. For each ROW_COST, PERCENT_RIGHT and HEAD_COST on the command line, one
// after the other, it decodes 2,000 tokens, and prints their time as a share of what they would take without drafts.
// The guesses are a head's, unless its step costs 0.
#include <stdio.h>
#include <stdlib.h>

#include "runtime/serve/drafter.c"

// The context repeats itself, so there is always a guess, and no corpus is needed.
bool coli_corpus_open(ColiCorpus *corpus, const char *path, int64_t vocabulary, ColiError *error) { return false; }
void coli_corpus_close(ColiCorpus *corpus) {}
int64_t coli_corpus_find(const ColiCorpus *corpus, const int32_t *tokens, int64_t count, const int32_t **next) {
  return 0;
}
void *coli_allocate(int64_t count, size_t size, ColiError *error) { return calloc((size_t)count, size); }

static bool happens(int percent) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (int)((state >> 33) % 100) < percent;
}

int main(int count, char **arguments) {
  enum { CONTEXT = 32, TOKENS = 2000 };
  int32_t context[CONTEXT + COLI_MAX_DRAFT] = {0};
  ColiDrafter drafter;
  coli_drafter_open(&drafter, 8, false, NULL, 2, &(ColiError){0});
  for (int i = 1; i + 2 < count; i += 3) {
    double seconds = 0, tokens = 0, head_cost = atof(arguments[i + 2]);
    while (tokens < TOKENS) {
      ColiDraft draft = head_cost ? coli_plan_head_draft(&drafter, &(ColiDraft){0}, COLI_MAX_DRAFT, false)
                                  : coli_draft(&drafter, context, CONTEXT, &(ColiOffer){0}, COLI_MAX_DRAFT);
      for (int64_t step = 0; draft.by_head && step < draft.count; step++, seconds += head_cost)
        coli_drafter_time_head(&drafter, head_cost);
      double pass = 1 + atof(arguments[i]) * (double)draft.drafted;
      coli_drafter_time(&drafter, 1 + draft.drafted, pass);
      seconds += pass;
      bool right = true;
      for (int64_t row = 0; right && row <= draft.drafted; row++, tokens++) {
        right = happens(atoi(arguments[i + 1]));
        coli_drafter_judge(&drafter, &draft, row, !right);
      }
    }
    printf("%f\n", seconds / tokens);
  }
  coli_drafter_close(&drafter);
}
