// Parses each file as the history of 3 layers of 4 experts, the first of them dense, and prints what it would save.
#include <stdlib.h>

#include "runtime/base/os.h"
#include "runtime/history/usage_format.h"

int main(int count, char **paths) {
  ColiUsageShape shape = {3, 4, coli_usage_engine("test"), {0, 4, 4, 4}};
  for (int i = 1; i < count; i++) {
    ColiError error = {0};
    uint32_t counts[16] = {0};
    ColiFile *file = coli_file_open(paths[i], &error);
    char *data = malloc((size_t)file->size); // of the exact size, for the sanitizer
    coli_file_read(file, data, 0, file->size, &error);
    bool ok = coli_usage_parse(&shape, paths[i], data, file->size, false, counts, &error);
    int64_t bytes;
    char *text = coli_usage_print(&shape, counts, &bytes, &error);
    printf("%s%.*s;", ok ? "" : "refused", (int)bytes, text);
    free(text);
    free(data);
    coli_file_close(file);
  }
  return 0;
}
