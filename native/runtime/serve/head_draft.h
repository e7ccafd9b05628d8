// Fills a draft from the model's own head, each step with its likeliest token.
#pragma once

#include "runtime/serve/generator.h"

// Replaces the turn's draft, if the head promises more within `room` tokens. A failure sets `error`.
void coli_draft_by_head(ColiGenerator *generator, ColiTurn *turn, int64_t room, ColiError *error);
