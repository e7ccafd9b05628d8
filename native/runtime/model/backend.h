// A family's row of the capability table, which the launcher has too: what a back end does for it.
#pragma once

#include <stdio.h>

#include "coli_backends.h"
#include "runtime/model/binder.h"

typedef struct {
  const char *name;
  const char *refusal; // NULL if it is compiled in
  unsigned formats;    // a bit for each ColiFormat that it takes
  const char *parts;   // "a,b"; the others run on the CPU
} ColiBackendRow;

// Refuses a back end that is not compiled in, or that doesn't take the format of a matrix that is bound.
bool coli_backend_check(const ColiBackendRow *row, const ColiBinder *binder, ColiError *error);
// The fields of INFO, each after a space: `backends=a,b`, and the `parts.a=` of each.
void coli_backends_describe(const ColiBackendRow rows[COLI_BACKENDS], FILE *output);
