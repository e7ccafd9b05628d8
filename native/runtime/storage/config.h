// Typed reads of config.json, for the generated config readers. `keys` lists dotted paths, first match first:
// "num_experts|moe.num_experts". Null counts as absent. After an error a read answers a harmless value in range.
#pragma once

#include "runtime/storage/json.h"

typedef struct ColiConfig {
  const ColiJson *root;
  const char *path;
  ColiError *error;
  const ColiJson *section;     // searched before the root, or NULL
  struct ColiConfig *fallback; // searched after the root, or NULL
} ColiConfig;

// Lists by layer may run past the last layer, to describe draft layers.
typedef struct {
  int64_t count;
  int32_t items[2 * COLI_MAX_LAYERS];
} ColiList;

void coli_config_enter(ColiConfig *config, const char *section);
bool coli_config_has(ColiConfig *config, const char *keys);
// Whether one key is there and null, for the few keys where that differs from absence.
bool coli_config_is_null(ColiConfig *config, const char *key);
int64_t coli_config_int(ColiConfig *config, const char *keys, int64_t min, int64_t max);
int64_t coli_config_int_or(ColiConfig *config, const char *keys, int64_t min, int64_t max, int64_t absent);
double coli_config_float(ColiConfig *config, const char *keys, bool positive);
double coli_config_float_or(ColiConfig *config, const char *keys, bool positive, double absent);
bool coli_config_flag_or(ColiConfig *config, const char *keys, bool absent);
// The index of the value in `names`, such as "silu|gelu". Any other value is refused by name.
int64_t coli_config_choice_or(ColiConfig *config, const char *keys, const char *names, int64_t absent);
// Whole numbers or, unless `names` is NULL, the indices of names. An absent list is empty; one value is a list of one.
void coli_config_list(ColiConfig *config, const char *keys, const char *names, ColiList *list);
// Refuses a key that is set, unless to one of the `allowed` values: "false|0". An empty `allowed` admits none.
void coli_config_pin(ColiConfig *config, const char *keys, const char *allowed);

// The index of `value`, or -1.
static inline int64_t coli_list_find(const ColiList *list, int64_t value) {
  for (int64_t i = 0; i < list->count; i++) {
    if (list->items[i] == value) return i;
  }
  return -1;
}

static inline bool coli_list_has(const ColiList *list, int64_t value) { return coli_list_find(list, value) >= 0; }

static inline int64_t coli_list_at(const ColiList *list, int64_t index) {
  return index >= 0 && index < list->count ? list->items[index] : 0;
}

// The largest item that is at most `value`, or -1.
static inline int64_t coli_list_floor(const ColiList *list, int64_t value) {
  int64_t found = -1;
  for (int64_t i = 0; i < list->count; i++) found = list->items[i] <= value ? coli_max(found, list->items[i]) : found;
  return found;
}
