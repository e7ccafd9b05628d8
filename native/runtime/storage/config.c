#include "runtime/storage/config.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

// A piece of a "a|b" or "a.b" list.
typedef struct {
  const char *text;
  int length;
} Piece;

typedef struct {
  const ColiJson *value;
  Piece key; // as found; the first spelling when absent
  const char *path;
} Found;

static Piece piece_at(const char *text, const char *ends) { return (Piece){text, (int)strcspn(text, ends)}; }

static const ColiJson *member(ColiConfig *config, const ColiJson *object, Piece name) {
  if (object->type != COLI_JSON_OBJECT) return NULL;
  const ColiJson *exact = NULL, *other_case = NULL;
  COLI_JSON_EACH(value, object) {
    if (strncasecmp(value->key, name.text, (size_t)name.length) != 0 || value->key[name.length]) continue;
    *(strncmp(value->key, name.text, (size_t)name.length) == 0 ? &exact : &other_case) = value;
  }
  if (other_case && !exact) {
    coli_fail(config->error, COLI_ERROR_FORMAT, "%s: %s must be spelt %.*s.", config->path, other_case->key,
              name.length, name.text);
  }
  return exact;
}

static Found find_in(ColiConfig *config, const ColiJson *object, const char *keys) {
  for (const char *at = keys;; at++) {
    Piece key = piece_at(at, "|");
    const ColiJson *value = object;
    for (const char *end = at + key.length; value && at < end; at += piece_at(at, ".|").length + 1) {
      value = member(config, value, piece_at(at, ".|"));
    }
    if (value && value->type != COLI_JSON_NULL) return (Found){value, key, config->path};
    at = key.text + key.length;
    if (!*at) return (Found){NULL, piece_at(keys, "|"), config->path};
  }
}

static Found find(ColiConfig *config, const char *keys) {
  Found found = find_in(config, config->section, keys);
  if (!found.value) found = find_in(config, config->root, keys);
  Found other = !found.value && config->fallback ? find(config->fallback, keys) : found;
  return other.value ? other : found;
}

static const char *spell(const ColiJson *value, char buffer[32]) {
  switch (value->type) {
  case COLI_JSON_STRING: return value->string;
  case COLI_JSON_BOOL: return value->number != 0 ? "true" : "false";
  case COLI_JSON_NUMBER: snprintf(buffer, 32, "%.15g", value->number); return buffer;
  default: return value->type == COLI_JSON_ARRAY ? "a list" : value->type == COLI_JSON_OBJECT ? "an object" : "null";
  }
}

static void refuse(ColiConfig *config, Found found, const char *expected) {
  char buffer[32];
  coli_fail(config->error, COLI_ERROR_FORMAT, "%s: %.*s is %.200s, but must be %s.", found.path, found.key.length,
            found.key.text, found.value ? spell(found.value, buffer) : "missing", expected);
}

static int64_t refuse_int(ColiConfig *config, Found found, int64_t min, int64_t max) {
  char expected[96];
  snprintf(expected, sizeof expected, "a whole number from %lld to %lld", (long long)min, (long long)max);
  refuse(config, found, expected);
  return min;
}

static int64_t choose(ColiConfig *config, Found found, const char *names) {
  char buffer[32];
  const char *spelling = spell(found.value, buffer);
  int64_t index = 0;
  for (const char *at = names; *at; index++) {
    size_t length = (size_t)piece_at(at, "|").length;
    if (strncmp(spelling, at, length) == 0 && !spelling[length]) return index;
    at += length + (at[length] != '\0');
  }
  coli_fail(config->error, COLI_ERROR_UNSUPPORTED, "%s: %.*s = %.200s is not implemented. Supported: %s.", found.path,
            found.key.length, found.key.text, spelling, *names ? names : "null");
  return 0;
}

void coli_config_enter(ColiConfig *config, const char *section) { config->section = find(config, section).value; }

bool coli_config_has(ColiConfig *config, const char *keys) { return find(config, keys).value; }

bool coli_config_is_null(ColiConfig *config, const char *key) {
  const ColiJson *value = config->section ? config->section : config->root;
  for (const char *at = key; value && *at; at += *at == '.') {
    Piece name = piece_at(at, ".");
    value = member(config, value, name);
    at += name.length;
  }
  return value && value->type == COLI_JSON_NULL;
}

int64_t coli_config_int(ColiConfig *config, const char *keys, int64_t min, int64_t max) {
  Found found = find(config, keys);
  int64_t value;
  return coli_json_integer(found.value, min, max, &value) ? value : refuse_int(config, found, min, max);
}

int64_t coli_config_int_or(ColiConfig *config, const char *keys, int64_t min, int64_t max, int64_t absent) {
  bool usable = absent >= min && absent <= max;
  return usable && !coli_config_has(config, keys) ? absent : coli_config_int(config, keys, min, max);
}

double coli_config_float(ColiConfig *config, const char *keys, bool positive) {
  Found found = find(config, keys);
  double value = found.value && found.value->type == COLI_JSON_NUMBER ? found.value->number : NAN;
  if (isfinite(value) && (!positive || value > 0)) return value;
  refuse(config, found, positive ? "a positive number" : "a finite number");
  return 1;
}

double coli_config_float_or(ColiConfig *config, const char *keys, bool positive, double absent) {
  return coli_config_has(config, keys) ? coli_config_float(config, keys, positive) : absent;
}

bool coli_config_flag_or(ColiConfig *config, const char *keys, bool absent) {
  Found found = find(config, keys);
  if (found.value && found.value->type == COLI_JSON_BOOL) return found.value->number != 0;
  if (found.value) refuse(config, found, "true or false");
  return absent;
}

int64_t coli_config_choice_or(ColiConfig *config, const char *keys, const char *names, int64_t absent) {
  Found found = find(config, keys);
  return found.value ? choose(config, found, names) : absent;
}

void coli_config_list(ColiConfig *config, const char *keys, const char *names, ColiList *list) {
  Found found = find(config, keys);
  list->count = 0;
  if (!found.value) return;
  const ColiJson *end = found.value + found.value->extent;
  for (const ColiJson *item = found.value + (found.value->type == COLI_JSON_ARRAY); item < end; item += item->extent) {
    int64_t value = names ? choose(config, (Found){item, found.key, found.path}, names) : 0;
    if (list->count == COLI_COUNT(list->items) || !(names || coli_json_integer(item, 0, COLI_MAX_LIST_ITEM, &value))) {
      refuse(config, found, "a list of whole numbers, at most two for each possible layer");
      return;
    }
    list->items[list->count++] = (int32_t)value;
  }
}

void coli_config_pin(ColiConfig *config, const char *keys, const char *allowed) {
  coli_config_choice_or(config, keys, allowed, 0);
}
