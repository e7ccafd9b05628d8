#pragma once

#include <stdio.h>

#include "runtime/model/engine.h"

// Writes what an inspected engine would load as one safetensors file, a matrix at a time. Quantised matrices come
// first, on cache-line boundaries, with an expert's three side by side; other tensors are copied as they are.
// `progress` receives lines of "PROGRESS done total", in bytes.
bool coli_convert(ColiEngine *engine, const char *path, FILE *progress, ColiError *error);
