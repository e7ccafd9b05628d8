#pragma once

#include "runtime/base/error.h"

// The best rate, in bytes a second, at which that many threads read memory. It is the limit on decoding.
double coli_read_bandwidth(int threads, ColiError *error);
// The best rate, a second, of int8 multiply-adds on that many threads. It is the limit on prefill.
double coli_multiply_add_peak(int isa, int threads, ColiError *error);
