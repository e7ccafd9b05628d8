// Sums and maxima over a workgroup, in one order on every device. All its threads call them, and all get the result.
#include "shaders/whole/common.glsl"

const uint FOLDS = 8;
shared float each_thread[THREADS], each_fold[FOLDS];

float reduce(float value, bool largest) {
  uint thread = gl_LocalInvocationID.x;
  each_thread[thread] = value;
  barrier();
  if (thread < FOLDS) {
    for (uint i = FOLDS; i < THREADS; i += FOLDS)
      value = largest ? max(value, each_thread[thread + i]) : value + each_thread[thread + i];
    each_fold[thread] = value;
  }
  barrier();
  value = each_fold[0];
  for (uint i = 1; i < FOLDS; i++) value = largest ? max(value, each_fold[i]) : value + each_fold[i];
  return value;
}

float group_sum(float value) { return reduce(value, false); }
float group_largest(float value) { return reduce(value, true); }
