#pragma once

#include "runtime/base/error.h"

// The best rate, in bytes a second, at which that many threads read memory. It is the limit on decoding.
double coli_read_bandwidth(int threads, ColiError *error);
