// A reader for configs and safetensors headers: JSON, plus the NaN and Infinity that Python writes.
#pragma once

#include "runtime/base/memory.h"

typedef enum {
  COLI_JSON_NULL,
  COLI_JSON_BOOL,
  COLI_JSON_NUMBER,
  COLI_JSON_STRING,
  COLI_JSON_ARRAY,
  COLI_JSON_OBJECT
} ColiJsonType;

// Values lie in document order: a container is followed by its members, and `extent` steps over a value.
typedef struct {
  ColiJsonType type;
  int32_t extent;  // this value and all inside it
  const char *key; // within an object
  union {
    double number; // 0 or 1 for a bool
    const char *string;
  };
} ColiJson;

typedef struct {
  char *text;
  COLI_ARRAY(ColiJson) values; // the root is the first
} ColiJsonDocument;

#define COLI_JSON_EACH(member, container)                                                                              \
  for (const ColiJson *member = (container) + 1; member < (container) + (container)->extent; member += member->extent)

// Takes over `text`, heap memory of `bytes` + 1. The root must be an object. Free the document after a failure too.
bool coli_json_parse(ColiJsonDocument *document, char *text, int64_t bytes, const char *source, ColiError *error);
bool coli_json_load(ColiJsonDocument *document, const char *path, int64_t max_bytes, ColiError *error);
void coli_json_free(ColiJsonDocument *document);

// The last member of that name, as in Python. NULL if there is none, or if `object` is NULL or no object.
const ColiJson *coli_json_member(const ColiJson *object, const char *key);
bool coli_json_integer(const ColiJson *value, int64_t min, int64_t max, int64_t *result);
