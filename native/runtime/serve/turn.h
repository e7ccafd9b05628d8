// One turn, from its prompt to its last token, as the generator's passes see it.
#pragma once

#include "runtime/serve/generator.h"

static inline int64_t coli_unread(const ColiTurn *turn) { return turn->length - turn->session->length; }
bool coli_watches_prompt(const ColiRequest *request);
// The first position of a prompt whose logits are wanted. It is read again even if the session has it.
int64_t coli_first_output(const ColiRequest *request, int64_t count);
bool coli_takes_drafts(const ColiGenerator *generator, const ColiTurn *turn);
bool coli_expects_offer(const ColiGenerator *generator, const ColiTurn *turn);
// `logits` has a row for each of the last `rows` tokens that the turn has read.
void coli_turn_continue(ColiGenerator *generator, ColiTurn *turn, const float *logits, int64_t rows);
