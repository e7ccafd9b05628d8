#include "runtime/settings/values.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>

static const char *past_space(const char *text) { return text + strspn(text, " \t\r\n"); }

bool coli_value_is(const char *text, const char *words) {
  text = past_space(text);
  for (const char *word = words;; word++) {
    size_t length = strcspn(word, "|"), same = 0;
    while (same < length && tolower((unsigned char)text[same]) == word[same]) same++;
    if (same == length && !*past_space(text + length)) return true;
    if (!*(word += length)) return false;
  }
}

bool coli_value_whole(const char *text, int64_t min, int64_t max, int64_t *value) {
  char *end;
  errno = 0;
  *value = strtoll(text, &end, 10);
  return !errno && end > text && !*past_space(end) && *value >= min && *value <= max;
}

bool coli_value_real(const char *text, double min, double max, double *value) {
  char *end;
  *value = strtod(text, &end);
  return end > text && !*past_space(end) && *value >= min && *value <= max;
}

bool coli_value_gigabytes(const char *text, int64_t *bytes) {
  double gigabytes;
  if (!coli_value_real(text, 1e-9, 1e6, &gigabytes)) return false;
  *bytes = (int64_t)(gigabytes * 1e9 + 0.5);
  return true;
}

bool coli_value_devices(const char *text, ColiGpuOptions *gpu) {
  for (gpu->device_count = 0; gpu->device_count < COLI_MAX_GPUS; text++) {
    char *end;
    long device = strtol(text, &end, 10);
    if (end == text || device < 0 || device > UINT8_MAX) return false;
    for (int i = 0; i < gpu->device_count; i++) {
      if (gpu->devices[i] == device) return false;
    }
    gpu->devices[gpu->device_count++] = (int)device;
    if (*(text = past_space(end)) != ',') return !*text;
  }
  return false;
}

bool coli_value_folder(ColiArguments *arguments, const char *text, const char **folders, int *count) {
  const ColiDriveOptions *drives = &arguments->options.drives;
  return 1 + drives->dir_count + drives->mirror_count < COLI_MAX_DRIVES && (folders[(*count)++] = text);
}

bool coli_value_rank(const char *text, int64_t min, int64_t max, ColiByRank *values) {
  return values->count < COLI_MAX_RANKS && coli_value_whole(text, min, max, &values->items[values->count++]);
}

bool coli_value_weight(const char *text, double *weights, int *count) {
  return *count < COLI_MAX_DRIVES && coli_value_real(text, 0, 1e15, &weights[(*count)++]);
}

// Keeps a trimmed copy, and reads that. An empty item is skipped.
static bool read_item(ColiArguments *arguments, const char *text, size_t length, ColiReader *read) {
  for (; length > 0 && isspace((unsigned char)*text); length--) text++;
  while (length > 0 && isspace((unsigned char)text[length - 1])) length--;
  if (length == 0) return true;
  if (length >= sizeof arguments->items - arguments->item_bytes) return false;
  char *item = memcpy(arguments->items + arguments->item_bytes, text, length);
  item[length] = 0;
  arguments->item_bytes += length + 1;
  return read(arguments, item);
}

static bool keep_listing(void *context, const char *name) {
  (void)context;
  (void)name;
  return true;
}

bool coli_value_list(ColiArguments *arguments, const char *text, bool is_path, ColiReader *read) {
  if (is_path && coli_folder_list(text, keep_listing, NULL, &(ColiError){0})) return read(arguments, text);
  for (;; text++) {
    size_t length = strcspn(text, ";,");
    if (!read_item(arguments, text, length, read)) return false;
    if (!*(text += length)) return true;
  }
}

bool coli_value_first(ColiArguments *arguments, const char *text, ColiReader *read) {
  return *past_space(text) != ',' && read_item(arguments, text, strcspn(text, ","), read);
}
