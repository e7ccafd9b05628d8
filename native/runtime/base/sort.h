// A heapsort with the arguments of qsort, which may allocate and so has no place in a forward pass.
#pragma once

#include "runtime/base/util.h"

typedef int ColiOrder(const void *a, const void *b);

COLI_INLINE void coli_swap(char *a, char *b, size_t size) {
  char held[size];
  memcpy(held, a, size);
  memcpy(a, b, size);
  memcpy(b, held, size);
}

COLI_INLINE void coli_sift_down(char *heap, size_t count, size_t size, size_t at, ColiOrder *order) {
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += child + 1 < count && order(heap + child * size, heap + (child + 1) * size) < 0;
    if (order(heap + at * size, heap + child * size) >= 0) break;
    coli_swap(heap + at * size, heap + child * size, size);
  }
}

COLI_INLINE void coli_sort(void *items, size_t count, size_t size, ColiOrder *order) {
  for (size_t at = count / 2; at-- > 0;) coli_sift_down(items, count, size, at, order);
  while (count-- > 1) {
    coli_swap(items, (char *)items + count * size, size);
    coli_sift_down(items, count, size, 0, order);
  }
}
