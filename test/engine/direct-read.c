// Compares direct reads of a file with a buffered one, around every edge of a block, and counts how they went.
#include <stdlib.h>

#include "runtime/base/os.h"

enum { BLOCK = COLI_DIRECT_BLOCK, UNTOUCHED = 0xa5 };

static const int64_t edges[] = {0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 3 * BLOCK, 3 * BLOCK + 77};

static bool untouched(const uint8_t *from, const uint8_t *to) {
  while (from < to && *from == UNTOUCHED) from++;
  return from == to;
}

int main(int count, char **words) {
  ColiError error = {0};
  ColiFile *file = count == 3 ? coli_file_open(words[1], &error) : NULL;
  if (!file) return 2;
  int64_t size = atoll(words[2]), room = size + 8 * BLOCK, outcomes[3] = {0}, wrong = 0;
  uint8_t *expected = coli_os_map(size), *memory = coli_os_map(room);
  if (!coli_file_read(file, expected, 0, size, &error)) return 2;
  coli_file_allow_direct(file);
  for (int64_t start = 0; start < COLI_COUNT(edges) && edges[start] < size; start++) {
    for (int64_t place = 0; place < COLI_COUNT(edges); place++) {
      for (int64_t length = 1; length <= COLI_COUNT(edges); length++) {
        int64_t offset = edges[start],
                bytes = coli_min(size - offset, length < COLI_COUNT(edges) ? edges[length] : size);
        uint8_t *into = memory + edges[place];
        memset(memory, UNTOUCHED, (size_t)(edges[place] + bytes + BLOCK));
        outcomes[coli_file_read_direct(file, into, offset, bytes, &error)]++;
        wrong += memcmp(into, expected + offset, (size_t)bytes) != 0 || !untouched(memory, into) ||
                 !untouched(into + bytes, into + bytes + BLOCK);
      }
    }
  }
  printf("wrong=%lld failed=%lld buffered=%lld direct=%lld\n", (long long)wrong, (long long)outcomes[COLI_READ_FAILED],
         (long long)outcomes[COLI_READ_BUFFERED], (long long)outcomes[COLI_READ_DIRECT]);
  if (!coli_file_read_direct(file, memory, 0, size + 1, &error)) puts(error.message);
  coli_file_close(file);
  return 0;
}
