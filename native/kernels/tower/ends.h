#pragma once

#include "runtime/model/run.h"

// out = the item's input: [rows][width].
void coli_tower_input(ColiRun *run, float *out, int64_t width) COLI_KERNEL(coli_tower_input);
// Each `count` neighbouring rows become one. Their values stay where they are.
void coli_merge_rows(ColiRun *run, int64_t count) COLI_KERNEL(coli_merge_rows);
// The item's output = in: [rows][width].
void coli_tower_output(ColiRun *run, const float *in, int64_t width) COLI_KERNEL(coli_tower_output);
