#pragma once

#include "runtime/model/run.h"

// x *= sigmoid(gate), or silu(gate). `x` is [rows][width]; `gate` is as wide, or one value a row.
void coli_gate(ColiRun *run, float *x, const float *gate, int64_t width, int64_t gate_width, bool silu)
    COLI_KERNEL(coli_gate);
