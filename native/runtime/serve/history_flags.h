#pragma once

#include "runtime/history/history.h"

// False for another flag, or a bad value.
bool coli_history_flag(ColiHistoryOptions *options, const char *flag, const char *value);
