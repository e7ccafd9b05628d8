#include "runtime/serve/head_draft.h"

#include "runtime/model/head.h"

static int32_t likeliest(const float *logits, int64_t count) {
  int32_t best = 0;
  for (int32_t token = 1; token < count; token++) {
    if (logits[token] > logits[best]) best = token;
  }
  return best;
}

void coli_draft_by_head(ColiGenerator *generator, ColiTurn *turn, int64_t room, ColiError *error) {
  bool watched = turn->request.wants_guesses;
  ColiDraft draft = coli_plan_head_draft(&generator->drafter, &turn->draft, room, watched);
  float *logits = generator->logits; // free until the pass
  for (int64_t step = 0; step < draft.count; step++) {
    double started = coli_os_seconds();
    if (step == 0 ? !coli_head_guess(turn->session, turn->tokens, turn->length, logits, error)
                  : !coli_head_guess_on(turn->session, step, draft.tokens[step - 1], logits, error))
      return;
    draft.tokens[step] = likeliest(logits, generator->engine->sizes.logits);
    coli_drafter_time_head(&generator->drafter, coli_os_seconds() - started);
    if (watched) generator->listener.guess(generator->listener.context, turn, step, draft.tokens[step], logits);
  }
  if (draft.count) turn->draft = draft;
}
