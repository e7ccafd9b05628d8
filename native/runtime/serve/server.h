#pragma once

#include <stdio.h>

#include "runtime/history/history.h"

// Speaks the serve protocol, from the handshake until the input has ended and the running turns are done.
bool coli_serve(ColiEngine *engine, ColiHistory *history, int64_t slots, double load_seconds, FILE *input, FILE *output,
                ColiError *error);
