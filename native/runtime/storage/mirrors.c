// Finds the shards' copies in the mirrors, checks them, and measures the drives. A mirror that is of no use costs a
// warning and nothing else.
#include <ctype.h>
#include <stdlib.h>

#include "runtime/storage/catalog.h"

enum {
  BLOCK = COLI_DIRECT_BLOCK,
  PIECE_BYTES = 2 << 20,
  WHOLE_BYTES = 32 << 20, // shared by the shards: one that is within its share is compared whole
  SPREAD_SAMPLES = 16,
  MAX_KINDS = 256,
  PROBE_READS = 9,
  SPARE_FILES = 32, // for pipes, the history and the like
  NAMED_SKIPS = 5,
};
static const double PROBE_SECONDS = 0.2;

typedef struct {
  ColiCatalog *catalog;
  char *pieces; // two of PIECE_BYTES
  int64_t room; // for more copies, within the open-file limit
  ColiError *error;
} Survey;

// A range that the shard itself can't give is no fault of the copy, which will stand in for it.
static bool same_range(const Survey *survey, const ColiFile *file, const ColiFile *copy, int64_t offset, int64_t bytes,
                       const char *otherwise, ColiError *why) {
  char *ours = survey->pieces, *theirs = ours + PIECE_BYTES;
  for (int64_t end = coli_min(offset + bytes, file->size); offset < end; offset += PIECE_BYTES) {
    ColiError own = {0};
    bytes = coli_min(end - offset, PIECE_BYTES);
    if (!coli_file_read_own(copy, theirs, offset, bytes, false, why)) return false;
    if (coli_file_read_own(file, ours, offset, bytes, false, &own) && memcmp(ours, theirs, (size_t)bytes) != 0)
      return coli_fail(why, COLI_ERROR_FORMAT, "%s %s.", copy->path, otherwise);
  }
  return true;
}

// The name without its numbers, which is the same for every layer and expert.
static uint64_t kind_of(const char *name) {
  uint64_t hash = 0;
  for (; *name; name++) hash = isdigit((unsigned char)*name) ? hash : coli_hash(hash, name, 1);
  return hash;
}

// A fine-tune has the same header, and may have changed one kind of tensor only. So each kind is sampled, besides
// blocks from all over the file.
static bool same_data(const Survey *survey, const ColiFile *file, const ColiFile *copy, ColiError *why) {
  static const char differs[] = "has other weights than the model's shard";
  const ColiCatalog *catalog = survey->catalog;
  if (file->size <= WHOLE_BYTES / catalog->shards.count)
    return same_range(survey, file, copy, 0, file->size, differs, why);
  uint64_t kinds[MAX_KINDS];
  int count = 0;
  for (int64_t i = 0; i < catalog->tensors.count && count < MAX_KINDS; i++) {
    const ColiTensor *tensor = &catalog->tensors.items[i];
    if (tensor->file != file) continue;
    int known = 0;
    for (kinds[count] = kind_of(tensor->name); kinds[known] != kinds[count];) known++;
    if (known < count) continue;
    count++;
    if (!same_range(survey, file, copy, tensor->offset + tensor->bytes / 2, BLOCK, differs, why)) return false;
  }
  for (int i = 1; i <= SPREAD_SAMPLES; i++) {
    int64_t offset = coli_max(0, file->size * i / SPREAD_SAMPLES - BLOCK);
    if (!same_range(survey, file, copy, offset, BLOCK, differs, why)) return false;
  }
  return true;
}

static bool is_copy(const Survey *survey, const ColiShard *shard, const ColiFile *copy, ColiError *why) {
  if (copy->size != shard->file->size)
    return coli_fail(why, COLI_ERROR_FORMAT, "%s has %lld bytes, but the model's shard has %lld.", copy->path,
                     (long long)copy->size, (long long)shard->file->size);
  return same_range(survey, shard->file, copy, 0, shard->header_bytes, "has another header than the model's shard",
                    why) &&
         same_data(survey, shard->file, copy, why);
}

// If the mirror has the shard and it is not added, `why` has the reason.
static bool add_copy(Survey *survey, const ColiShard *shard, ColiDrive *mirror, ColiError *why) {
  char *path = coli_format(survey->error, "%s/%s", mirror->folder, shard->name);
  bool present = path && coli_file_exists(path);
  if (present && survey->room <= 0)
    coli_fail(why, COLI_ERROR_IO, "%s would pass the open-file limit. Raise it with `ulimit -n`.", path);
  ColiFile *copy = present && coli_ok(why) ? coli_file_open(path, why) : NULL;
  free(path);
  bool added =
      copy && is_copy(survey, shard, copy, why) && coli_file_add_copy(shard->file, copy, mirror, survey->error);
  if (!added) coli_file_close(copy);
  survey->room -= added;
  return added;
}

static void add_mirror(Survey *survey, ColiDrive *mirror) {
  int64_t shards = 0, added = 0, skipped = 0;
  for (int64_t i = 0; i < survey->catalog->shards.count && coli_ok(survey->error); i++) {
    const ColiShard *shard = &survey->catalog->shards.items[i];
    if (!shard->name) continue;
    ColiError why = {0};
    shards++;
    added += add_copy(survey, shard, mirror, &why);
    if (!coli_ok(&why) && ++skipped <= NAMED_SKIPS)
      fprintf(stderr, "Warning: skipping a shard of a mirror. %s\n", why.message);
  }
  if (skipped > NAMED_SKIPS)
    fprintf(stderr, "Warning: skipping %lld more in %s.\n", (long long)(skipped - NAMED_SKIPS), mirror->folder);
  if (added > 0) {
    fprintf(stderr, "The mirror %s has %lld of %lld shards.\n", mirror->folder, (long long)added, (long long)shards);
  } else {
    fprintf(stderr, "Warning: the mirror %s (COLI_MODEL_MIRROR) is not used: %s. `coli mirror stage` fills one.\n",
            mirror->folder,
            !coli_file_exists(mirror->folder) ? "there is no such folder"
            : skipped                         ? "all of its shards were skipped"
                                              : "it has none of the model's shards");
  }
}

// The drive's largest file among those that have a choice of drives.
static const ColiFile *largest_on(const ColiCatalog *catalog, const ColiDrive *drive) {
  const ColiFile *largest = NULL;
  for (int64_t i = 0; i < catalog->shards.count; i++) {
    const ColiFile *file = catalog->shards.items[i].file;
    for (int at = 0; file->copy_count > 1 && at < file->copy_count; at++) {
      if (file->copies[at].drive == drive && file->size > (largest ? largest->size : 0))
        largest = file->copies[at].file;
    }
  }
  return largest;
}

static int by_value(const void *a, const void *b) {
  double x = *(const double *)a, y = *(const double *)b;
  return (x > y) - (x < y);
}

// Bytes a second: the median of a few long reads, past the page cache where the file system allows. 0 if it can't be
// read.
static double probe(const Survey *survey, const char *path) {
  ColiError failure = {0};
  ColiFile *file = coli_file_open(path, &failure);
  if (file) coli_file_allow_direct(file);
  int64_t bytes = file ? coli_min(file->size, 2 * PIECE_BYTES) : 0;
  double rates[PROBE_READS] = {0}, deadline = coli_os_seconds() + PROBE_SECONDS;
  int count = 0;
  // The first read may have to wake the drive.
  for (double now = 0; file && count < PROBE_READS && (count < 2 || now < deadline); count++) {
    int64_t offset = (file->size - bytes) * count / PROBE_READS / BLOCK * BLOCK;
    double start = coli_os_seconds();
    if (!coli_file_read_direct(file, survey->pieces, offset, bytes, &failure)) break;
    now = coli_os_seconds();
    rates[count] = (double)bytes / (now - start + 1e-6);
  }
  coli_file_close(file);
  if (count == 0)
    fprintf(stderr, "Warning: a drive cannot be measured, and is only fallen back on. %s\n", failure.message);
  qsort(rates, (size_t)count, sizeof *rates, by_value);
  return rates[count / 2];
}

bool coli_catalog_use_drives(ColiCatalog *catalog, ColiError *error) {
  ColiDrives *drives = &catalog->drives;
  for (int64_t i = 0; drives->count > 1 && i < catalog->shards.count; i++) {
    const ColiShard *shard = &catalog->shards.items[i];
    if (shard->name && !coli_file_add_copy(shard->file, shard->file, &drives->items[shard->drive], error)) return false;
  }
  if (drives->first_mirror == drives->count) return true;
  // A file that is read directly is open twice.
  Survey survey = {catalog, coli_os_map(2 * PIECE_BYTES),
                   (coli_os_raise_file_limit() - SPARE_FILES) / 2 - catalog->shards.count, error};
  if (!survey.pieces) return coli_fail(error, COLI_ERROR_NOMEM, "There is no memory to check the mirrors with.");
  for (int i = drives->first_mirror; i < drives->count; i++) add_mirror(&survey, &drives->items[i]);
  for (int i = 0; i < drives->count; i++) {
    const ColiFile *file = drives->items[i].measured ? largest_on(catalog, &drives->items[i]) : NULL;
    if (file) drives->items[i].weight = probe(&survey, file->path);
  }
  coli_os_unmap(survey.pieces, 2 * PIECE_BYTES);
  return coli_ok(error);
}
