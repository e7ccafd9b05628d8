// Comes before each NAME.cases.c, so that the kernel table's rows call a kernel's Vulkan twin as one more instruction
// set.
#pragma once

#include "cases/cases.h"

enum { ON_DEVICE, PORTABLE };

// Only some of a file's kernels may have a twin.
#undef COLI_EACH_ISA
#undef COLI_ISA_DECLARATION
#define COLI_EACH_ISA(X, name) X(name, vulkan, vulkan) X(name, portable, portable)
#define COLI_ISA_DECLARATION(name, isa, kernels) COLI_DECLARE_##kernels name##_type name##_##kernels;
#define COLI_DECLARE_vulkan __attribute__((weak))
#define COLI_DECLARE_portable

#undef COLI_CALL
#define COLI_CALL(run, ...) (twin_begin(), kernel(twin_run(), __VA_ARGS__), twin_end())
#define case_matrix twin_matrix

void twin_begin(void);
ColiRun *twin_run(void);
void twin_end(void);
const ColiMatrix *twin_matrix(ColiFormat format, int64_t rows, int64_t columns);
