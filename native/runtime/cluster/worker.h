// The other ranks' side. Each has an expert store of its own, and no dense matrix, session or history.
#pragma once

#include "runtime/model/engine.h"

// Obeys rank 0 until it is dismissed, and closes the link. Its errors go to rank 0.
void coli_work(ColiOptions *options);
