// Float matrices that are stored as [columns][rows], and turned as they are read.
#pragma once

#include "runtime/storage/source.h"

// Checks a source whose tensor, of this stored shape, holds such matrices, and sets its `line`.
bool coli_transposed_describe(ColiSource *source, const ColiShape *shape, ColiError *error);
bool coli_transposed_load(const ColiLoader *loader, const ColiSource *source, void *memory, ColiError *error);
void coli_transposed_prefetch(const ColiSource *source);
