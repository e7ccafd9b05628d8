#include "runtime/serve/corpus.h"

#include <stdlib.h>

#include "runtime/base/memory.h"
#include "runtime/base/os.h"
#include "runtime/base/sort.h"
#include "runtime/serve/codec.h"

enum { BREAK = -1 };

static bool parse(ColiCorpus *corpus, char *text, int64_t bytes, int64_t vocabulary, int64_t *count) {
  static const char separators[] = " \t\r\n,";
  if ((int64_t)strlen(text) != bytes) return false;
  if (strncmp(text, "\xef\xbb\xbf", 3) == 0) text += 3;
  corpus->ids[(*count)++] = BREAK;
  for (size_t length; *(text += strspn(text, separators)); text += length) {
    length = strcspn(text, separators);
    int32_t *id = &corpus->ids[(*count)++];
    *id = BREAK;
    if ((length != 2 || memcmp(text, "-1", 2)) && coli_parse_ids(text, (int64_t)length, vocabulary, id, 1) != 1)
      return false;
  }
  corpus->ids[*count] = BREAK;
  return true;
}

static _Thread_local const int32_t *sorted_ids;

static int by_preceding(const void *first, const void *second) {
  const int32_t *a = sorted_ids + *(const int32_t *)first, *b = sorted_ids + *(const int32_t *)second;
  for (int i = 1; i <= COLI_LONGEST_MATCH; i++) {
    if (a[-i] != b[-i]) return a[-i] < b[-i] ? -1 : 1;
    if (a[-i] == BREAK) break;
  }
  return a < b ? -1 : a > b;
}

static bool index_places(ColiCorpus *corpus, int64_t count, ColiError *error) {
  if (!(corpus->order = coli_allocate(count, sizeof *corpus->order, error))) return false;
  for (int32_t at = 1; at < count; at++) {
    if (corpus->ids[at] != BREAK && corpus->ids[at - 1] != BREAK) corpus->order[corpus->places++] = at;
  }
  sorted_ids = corpus->ids;
  coli_sort(corpus->order, (size_t)corpus->places, sizeof *corpus->order, by_preceding);
  return true;
}

bool coli_corpus_open(ColiCorpus *corpus, const char *path, int64_t vocabulary, ColiError *error) {
  ColiFile *file = coli_file_open(path, error);
  if (!file) return false;
  int64_t bytes = file->size, count = 0;
  if (bytes > COLI_MAX_CORPUS_BYTES)
    coli_fail(error, COLI_ERROR_UNSUPPORTED, "The draft corpus %s has %lld bytes; the limit is %d. Shorten it.", path,
              (long long)bytes, COLI_MAX_CORPUS_BYTES);
  char *text = coli_ok(error) ? coli_allocate(bytes + 1, 1, error) : NULL;
  corpus->ids = text ? coli_allocate(bytes / 2 + 3, sizeof *corpus->ids, error) : NULL;
  if (corpus->ids && coli_file_read(file, text, 0, bytes, error) && !parse(corpus, text, bytes, vocabulary, &count))
    coli_fail(error, COLI_ERROR_FORMAT,
              "The draft corpus %s must hold this model's token ids, from 0 to %lld, with -1 between spans, as UTF-8.",
              path, (long long)vocabulary - 1);
  free(text);
  coli_file_close(file);
  return coli_ok(error) && index_places(corpus, count, error);
}

void coli_corpus_close(ColiCorpus *corpus) {
  free(corpus->ids);
  free(corpus->order);
}

static int64_t shared_end(const int32_t *a, const int32_t *b, int64_t most) {
  int64_t length = 0;
  while (length < most && a[-1 - length] == b[-1 - length]) length++;
  return length;
}

int64_t coli_corpus_find(const ColiCorpus *corpus, const int32_t *tokens, int64_t count, const int32_t **next) {
  const int32_t *end = tokens + count;
  int64_t most = 0, best = 0;
  // The negative id of a media row must not match a break.
  while (most < coli_min(count, COLI_LONGEST_MATCH) && end[-1 - most] >= 0) most++;
  // The longest match lies beside the place where the tokens would sort, and a binary search passes both sides of that.
  for (int64_t low = 0, high = corpus->places; low < high && best < most;) {
    int64_t middle = (low + high) / 2;
    const int32_t *place = corpus->ids + corpus->order[middle];
    int64_t length = shared_end(place, end, most);
    if (length > best) {
      best = length;
      *next = place;
    }
    if (length < most && place[-1 - length] < end[-1 - length]) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return best;
}
