// The kinds of value that the generated readers take. Space around a word or a number is skipped.
#pragma once

#include "runtime/settings/arguments.h"

// `words` is "a|b", in lower case.
bool coli_value_is(const char *text, const char *words);
bool coli_value_whole(const char *text, int64_t min, int64_t max, int64_t *value);
bool coli_value_real(const char *text, double min, double max, double *value);
bool coli_value_gigabytes(const char *text, int64_t *bytes);
bool coli_value_devices(const char *text, ColiGpuOptions *gpu);
bool coli_value_rank(const char *text, int64_t min, int64_t max, ColiByRank *values);
bool coli_value_folder(ColiArguments *arguments, const char *text, const char **folders, int *count);
bool coli_value_weight(const char *text, double *weights, int *count);

typedef bool ColiReader(ColiArguments *arguments, const char *text);
// Reads each item between semicolons or commas. With `is_path`, a text that names a folder is one item.
bool coli_value_list(ColiArguments *arguments, const char *text, bool is_path, ColiReader *read);
// Reads the item before the first comma.
bool coli_value_first(ColiArguments *arguments, const char *text, ColiReader *read);
