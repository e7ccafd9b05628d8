// From a file into memory: in strips of rows that may be rearranged or recoded, or block by block as it lies.
#include "runtime/base/staging.h"
#include "runtime/storage/scaled.h"
#include "runtime/storage/transposed.h"

enum { BLOCK = COLI_DIRECT_BLOCK, PIECE_BYTES = 1 << 20 };

// Bytes of the first `rows` rows in the file.
static int64_t file_bytes(const ColiSource *source, int64_t rows) {
  const ColiMatrix *stored = &source->stored;
  return source->scales.tensor ? rows * coli_code_bytes(stored->format, stored->columns)
                               : coli_rows_bytes(stored, rows);
}

static int64_t file_offset(const ColiSource *source, int64_t row) {
  return source->tensor->offset + source->offset + file_bytes(source, source->rows.first + row * source->rows.step);
}

// `counted` of the bytes are weights; the rest only fill blocks.
static bool read_counted(const ColiLoader *loader, const ColiFile *file, void *into, int64_t offset, int64_t bytes,
                         int64_t counted, ColiError *error) {
  loader->catalog->bytes_read += counted;
  if (!loader->direct) return coli_file_read(file, into, offset, bytes, error);
  ColiRead read = coli_file_read_direct(file, into, offset, bytes, error);
  if (read == COLI_READ_DIRECT) loader->catalog->bytes_read_direct += counted;
  return read != COLI_READ_FAILED;
}

bool coli_loader_read(const ColiLoader *loader, const ColiFile *file, void *into, int64_t offset, int64_t bytes,
                      ColiError *error) {
  return read_counted(loader, file, into, offset, bytes, bytes, error);
}

typedef struct {
  const ColiLoader *loader;
  const ColiSource *source;
  char *memory;
  int64_t strip_rows;
  ColiError *error;
} Load;

static bool read_rows(const Load *load, char *into, int64_t row, int64_t count) {
  const ColiSource *source = load->source;
  int64_t run = source->rows.step == 1 ? count : 1, bytes = file_bytes(source, run);
  char *next = into + coli_rows_bytes(&source->stored, count) - file_bytes(source, count);
  for (int64_t done = 0; done < count; done += run, next += bytes) {
    if (!coli_loader_read(load->loader, source->tensor->file, next, file_offset(source, row + done), bytes,
                          load->error))
      return false;
  }
  return !source->scales.tensor || coli_scaled_arrange(load->loader, source, into, row, count, load->error);
}

static void load_strip(const void *job, int64_t strip) {
  const Load *load = job;
  int64_t row = strip * load->strip_rows;
  ColiMatrix from = load->source->stored, to = coli_source_matrix(load->source, NULL);
  from.rows = to.rows = coli_min(load->strip_rows, from.rows - row);
  char *memory = load->memory + coli_rows_bytes(&to, row);
  if (from.format == to.format) {
    read_rows(load, memory, row, from.rows);
    return;
  }
  COLI_STAGING(staging, coli_matrix_bytes(&from), load->error);
  from.data = staging;
  to.data = memory;
  if (staging && read_rows(load, staging, row, from.rows)) load->loader->recode(&to, &from);
}

static int64_t strip_rows(const ColiLoader *loader, const ColiSource *source) {
  // Strips that are recoded stay in the cache between a buffered read and the recoding; other reads are best long.
  int64_t bytes = source->stored.format == source->resident || loader->direct ? 512 << 10 : 64 << 10;
  return COLI_PANEL_ROWS * coli_ceil_div(bytes, coli_max(1, coli_rows_bytes(&source->stored, COLI_PANEL_ROWS)));
}

bool coli_source_load(const ColiLoader *loader, const ColiSource *source, void *memory, ColiError *error) {
  if (source->line) return coli_transposed_load(loader, source, memory, error);
  Load load = {loader, source, memory, strip_rows(loader, source), error};
  coli_parallel(loader->pool, coli_ceil_div(source->stored.rows, load.strip_rows), load_strip, &load);
  return coli_ok(error);
}

// Whether the kernels can use the file's bytes as they are, at the same place within a block.
static bool is_verbatim(const ColiSource *source) {
  return source->stored.format == source->resident && !source->scales.tensor && !source->line &&
         source->rows.step == 1 && file_offset(source, 0) % (int64_t)sizeof(float) == 0;
}

static int64_t lead_of(const ColiSource *source) { return file_offset(source, 0) % BLOCK; }
static int64_t blocks_of(const ColiSource *source) {
  return coli_ceil_div(lead_of(source) + coli_source_bytes(source), BLOCK);
}

void *coli_source_place(const ColiSource *source, void *room) {
  return is_verbatim(source) ? (char *)room + -(uintptr_t)room % BLOCK + lead_of(source) : room;
}

int64_t coli_source_pieces(const ColiLoader *loader, const ColiSource *source) {
  if (is_verbatim(source)) return coli_max(1, (blocks_of(source) * BLOCK + PIECE_BYTES / 2) / PIECE_BYTES);
  return source->line ? 1 : coli_ceil_div(source->stored.rows, strip_rows(loader, source));
}

bool coli_source_stream(const ColiLoader *loader, const ColiSource *source, void *room, int64_t piece,
                        ColiError *error) {
  char *memory = coli_source_place(source, room);
  if (source->line) return coli_transposed_load(loader, source, memory, error);
  if (!is_verbatim(source)) {
    load_strip(&(Load){loader, source, memory, strip_rows(loader, source), error}, piece);
    return coli_ok(error);
  }
  // From the matrix's start, so the first piece may begin before it and the last end after it.
  const ColiFile *file = source->tensor->file;
  int64_t pieces = coli_source_pieces(loader, source), origin = file_offset(source, 0);
  int64_t start = blocks_of(source) * piece / pieces * BLOCK - lead_of(source),
          end = coli_min(blocks_of(source) * (piece + 1) / pieces * BLOCK - lead_of(source), file->size - origin);
  return read_counted(loader, file, memory + start, origin + start, end - start,
                      coli_min(end, coli_source_bytes(source)) - coli_max(start, 0), error);
}

void coli_source_prefetch(const ColiSource *source) {
  if (source->line) {
    coli_transposed_prefetch(source);
    return;
  }
  coli_file_advise(source->tensor->file, file_offset(source, 0),
                   file_bytes(source, source->rows.count * source->rows.step));
  if (source->scales.tensor) coli_scaled_prefetch(source);
}
