#pragma once

#include <stdio.h>
#include <string.h>

// Percent-encodes a text, so that it is the value of one KEY=VALUE field of a line.
static inline void coli_put_encoded(FILE *output, const char *text) {
  for (const unsigned char *c = (const unsigned char *)text; *c; c++)
    fprintf(output, *c > ' ' && *c < 127 && !strchr("%=+", *c) ? "%c" : "%%%02X", *c);
}
