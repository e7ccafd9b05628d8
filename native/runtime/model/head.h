// A draft head beside a session. Its entry q is made from the model's state at q and the token at q + 1, and scores the
// token after that. It runs late: the model's last states wait in a ring, until a guess or a lack of room needs them.
// Nothing here changes what the model computes.
#pragma once

#include "runtime/model/session.h"

static inline bool coli_has_head(const ColiEngine *engine) { return engine->binder.head.width > 0; }

// After a pass of the model, and before the session counts its tokens. `row` is the append's first in the batch.
void coli_head_follow(const ColiAppend *append, int64_t row, ColiError *error);

// How much of a prefix of `length` to keep. A fork needs the state just before it, so that token may be read again.
int64_t coli_head_reusable(const ColiSession *session, int64_t length);

// Scores what follows `count` tokens, which begin with the session's. False unless the model has read all but the last.
bool coli_head_guess(ColiSession *session, const int32_t *tokens, int64_t count, float *logits, ColiError *error);
// Straight after that, for each `step` from 1: scores what follows `guessed`, the last step's choice.
bool coli_head_guess_on(ColiSession *session, int64_t step, int32_t guessed, float *logits, ColiError *error);
