#pragma once

#include "runtime/model/run.h"

// Does nothing but int8 multiply-adds in registers, the instruction set's fastest way, and answers how many.
int64_t coli_peak_macs(int64_t rounds) COLI_KERNEL(coli_peak_macs);
