// Lets C and GLSL read one definition of a structure. Give it addresses first, then 32-bit members, and no arrays.
#pragma once

#ifdef COLI_GLSL
#define COLI_SHARED(name) struct name
#define ColiAddress uvec2
#define uint32_t uint
#define int32_t int
#else
#include <stdint.h>
#define COLI_SHARED(name)                                                                                              \
  typedef struct name name;                                                                                            \
  struct name
typedef uint64_t ColiAddress; // on the device; 0 is none
#endif
