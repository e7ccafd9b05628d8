#include "runtime/model/convert.h"

#include <errno.h>
#include <stdlib.h>

#include "runtime/base/handle.h"
#include "runtime/base/replace.h"
#include "runtime/base/writing.h"
#include "runtime/model/convert_layout.h"

// A head or a table can be far larger than memory, so tensors go in pieces. A kill loses what came after the last
// flush.
enum { PIECE_BYTES = 16 << 20, FLUSH_BYTES = 128 << 20, FLUSH_SECONDS = 1, LOCK_SECONDS = 2 };

typedef struct {
  const ColiLoader *loader;
  int64_t start, position, flushed;
  double flushed_at;
  char *piece, *path;
  FILE *file, *output;
  ColiError *error;
} Writer;

static bool wrote(Writer *writer, bool ok) {
  return ok || coli_fail(writer->error, COLI_ERROR_IO, "Cannot write %s: %s.", writer->path, strerror(errno));
}

// Where no signal ends an engine whose launcher is gone, this does.
static bool report(Writer *writer, const char *verb) {
  fprintf(writer->output, "%s %lld\n", verb, (long long)writer->position);
  return fflush(writer->output) == 0 || coli_fail(writer->error, COLI_ERROR_IO, "The launcher is gone.");
}

static bool flush(Writer *writer) {
  if (writer->flushed == writer->position) return true;
  if (!wrote(writer, coli_file_persist(writer->file))) return false;
  writer->flushed = writer->position;
  writer->flushed_at = coli_os_seconds();
  return report(writer, "FLUSHED");
}

// Steps over the next `bytes` if an earlier run wrote them all.
static bool skip(Writer *writer, int64_t bytes) {
  bool done = writer->position + bytes <= writer->start;
  if (done) writer->position += bytes;
  return done;
}

static bool put(Writer *writer, const char *data, int64_t bytes) {
  int64_t had = coli_max(0, writer->start - writer->position);
  if (!wrote(writer, fwrite(data + had, 1, (size_t)(bytes - had), writer->file) == (size_t)(bytes - had))) return false;
  writer->position += bytes;
  bool due =
      writer->position - writer->flushed >= FLUSH_BYTES || coli_os_seconds() - writer->flushed_at >= FLUSH_SECONDS;
  return report(writer, "WRITTEN") && (!due || flush(writer));
}

static int64_t panel_bytes(const ColiSource *source) {
  ColiMatrix matrix = coli_source_matrix(source, NULL);
  return coli_rows_bytes(&matrix, COLI_PANEL_ROWS);
}

// Of a quantised matrix, whole panels.
static int64_t piece_bytes(const ColiOutputItem *item) {
  return coli_min(item->bytes, item->copied ? PIECE_BYTES : coli_round_up(PIECE_BYTES, panel_bytes(item->quantised)));
}

static bool load_piece(Writer *writer, const ColiOutputItem *item, int64_t at, int64_t bytes) {
  if (item->copied)
    return coli_file_read(item->copied->file, writer->piece, item->copied->offset + at, bytes, writer->error);
  ColiSource band = *item->quantised;
  int64_t row = at / panel_bytes(&band) * COLI_PANEL_ROWS, rows = bytes / panel_bytes(&band) * COLI_PANEL_ROWS;
  band.rows.first += row * band.rows.step;
  band.rows.count = band.stored.rows = coli_min(rows, band.stored.rows - row);
  return coli_source_load(writer->loader, &band, writer->piece, writer->error);
}

static bool write_item(Writer *writer, const ColiOutputItem *item) {
  for (int64_t at = 0, bytes; at < item->bytes; at += bytes) {
    bytes = coli_min(piece_bytes(item), item->bytes - at);
    if (!skip(writer, bytes) && !(load_piece(writer, item, at, bytes) && put(writer, writer->piece, bytes)))
      return false;
  }
  return true;
}

static void write_file(Writer *writer, const ColiOutputFile *file, const ColiOutputItem *items) {
  writer->file = writer->position < writer->start ? coli_file_append(writer->path) : coli_file_create(writer->path);
  if (!wrote(writer, writer->file != NULL)) return;
  bool ok = skip(writer, file->head.count) || put(writer, file->head.items, file->head.count);
  for (int64_t i = 0; ok && i < file->count; i++) ok = write_item(writer, &items[file->first + i]);
  if (ok) flush(writer);
  wrote(writer, fclose(writer->file) == 0);
}

static void write_files(Writer *writer, const ColiOutputLayout *layout, const char *folder) {
  int64_t largest = 1;
  for (int64_t i = 0; i < layout->items.count; i++) largest = coli_max(largest, piece_bytes(&layout->items.items[i]));
  writer->piece = coli_allocate(largest, 1, writer->error);
  for (int64_t i = 0; coli_ok(writer->error) && i < layout->files.count; i++) {
    const ColiOutputFile *file = &layout->files.items[i];
    if (skip(writer, file->bytes)) continue;
    if ((writer->path = coli_format(writer->error, "%s/%s", folder, file->name)))
      write_file(writer, file, layout->items.items);
    free(writer->path);
  }
  free(writer->piece);
}

static void announce(const ColiOutputLayout *layout, FILE *output) {
  uint64_t digest = 0;
  for (const ColiOutputFile *file = layout->files.items; file < layout->files.items + layout->files.count; file++) {
    digest = coli_hash(digest, file->head.items, file->head.count);
    fprintf(output, "FILE %s %lld\n", file->name, (long long)file->bytes);
  }
  fprintf(output, "LAYOUT tensor_bytes=%lld digest=%016llx\n", (long long)layout->tensor_bytes,
          (unsigned long long)digest);
  fflush(output);
}

// An engine whose launcher was killed takes a moment to end.
static bool take_lock(ColiLock *lock, const char *folder, ColiError *error) {
  ColiLockTry result;
  double deadline = coli_os_seconds() + LOCK_SECONDS;
  while ((result = coli_os_try_lock(lock)) == COLI_LOCK_BUSY && coli_os_seconds() < deadline) coli_os_pause(10);
  if (result == COLI_LOCK_BUSY)
    return coli_fail(error, COLI_ERROR_IO, "Another conversion is writing %s. Wait for it, or choose another --out.",
                     folder);
  return result == COLI_LOCK_TAKEN || coli_fail(error, COLI_ERROR_IO, "Cannot lock %s: %s. Choose another --out.",
                                                lock->path, coli_last_failure().text);
}

bool coli_convert(ColiEngine *engine, const char *folder, int64_t shard_bytes, FILE *input, FILE *output,
                  ColiError *error) {
  ColiOutputLayout layout = {0};
  ColiLock lock = {.path = coli_format(error, "%s/.lock", folder)};
  if (lock.path && coli_layout_plan(&layout, engine, shard_bytes ? shard_bytes : COLI_SIZE_MAX, error) &&
      take_lock(&lock, folder, error)) {
    announce(&layout, output);
    long long start;
    if (fscanf(input, "START %18lld", &start) == 1 && start >= 0) {
      Writer writer = {.loader = &engine->loader,
                       .start = start,
                       .flushed = start,
                       .flushed_at = coli_os_seconds(),
                       .output = output,
                       .error = error};
      write_files(&writer, &layout, folder);
    }
    while (coli_ok(error) && fgetc(input) != EOF) continue;
    coli_os_unlock(&lock);
  }
  coli_layout_free(&layout);
  free(lock.path);
  return coli_ok(error);
}
