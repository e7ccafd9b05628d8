// A stored line is one column of every row. So a band of rows is gathered from a piece of each line, and then recoded.
#include "runtime/storage/transposed.h"

#include "runtime/base/staging.h"

enum { TASK_LINES = 16, BAND_BYTES = 8 << 20 };

typedef struct {
  const ColiLoader *loader;
  const ColiSource *source;
  int64_t first, rows;
  char *gathered, *resident; // the band's place in the stored format, and in the resident one
  ColiError *error;
} Band;

bool coli_transposed_describe(ColiSource *source, const ColiShape *shape, ColiError *error) {
  const ColiTensor *tensor = source->tensor;
  if (!coli_float_format(tensor, &source->stored.format)) {
    return coli_fail(error, COLI_ERROR_UNSUPPORTED,
                     "%s: tensor %s is transposed and has dtype %.20s, which is not implemented. Use an F32, F16 or "
                     "BF16 checkpoint.",
                     tensor->file->path, tensor->name, tensor->dtype);
  }
  if (!coli_check_shape(tensor, shape, error)) return false;
  ColiRows rows = source->rows;
  source->line = shape->dims[shape->rank - 1];
  return rows.first % source->line + (rows.count - 1) * rows.step < source->line ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED, "%s: a block reads rows of tensor %s from several of its matrices.",
                   tensor->file->path, tensor->name);
}

static int64_t file_offset(const ColiSource *source, int64_t row, int64_t column) {
  int64_t stored = source->rows.first + row * source->rows.step, matrix = stored / source->line;
  int64_t value = (matrix * source->stored.columns + column) * source->line + stored % source->line;
  return source->tensor->offset + value * coli_float_bytes(source->stored.format);
}

COLI_INLINE void turn(size_t size, const Band *band, const char *pieces, int64_t piece_bytes, int64_t column,
                      int64_t lines) {
  int64_t columns = band->source->stored.columns, step = band->source->rows.step;
  for (int64_t row = 0; row < band->rows; row++) {
    char *to = band->gathered + (row * columns + column) * (int64_t)size;
    const char *from = pieces + row * step * (int64_t)size;
    for (int64_t i = 0; i < lines; i++, to += size, from += piece_bytes) memcpy(to, from, size);
  }
}

static void gather_lines(const void *job, int64_t task) {
  const Band *band = job;
  const ColiSource *source = band->source;
  int64_t column = task * TASK_LINES, lines = coli_min(TASK_LINES, source->stored.columns - column);
  int64_t piece_bytes = ((band->rows - 1) * source->rows.step + 1) * coli_float_bytes(source->stored.format);
  COLI_STAGING(pieces, lines * piece_bytes, band->error);
  bool ok = pieces != NULL;
  for (int64_t i = 0; ok && i < lines; i++) {
    ok = coli_loader_read(band->loader, source->tensor->file, pieces + i * piece_bytes,
                          file_offset(source, band->first, column + i), piece_bytes, band->error);
  }
  if (ok && source->stored.format == COLI_F32) turn(4, band, pieces, piece_bytes, column, lines);
  if (ok && source->stored.format != COLI_F32) turn(2, band, pieces, piece_bytes, column, lines);
}

static void recode_panel(const void *job, int64_t panel) {
  const Band *band = job;
  int64_t row = panel * COLI_PANEL_ROWS;
  ColiMatrix from = band->source->stored, to = coli_source_matrix(band->source, NULL);
  from.rows = to.rows = coli_min(COLI_PANEL_ROWS, band->rows - row);
  from.data = band->gathered + coli_rows_bytes(&from, row);
  to.data = band->resident + coli_rows_bytes(&to, row);
  band->loader->recode(&to, &from);
}

bool coli_transposed_load(const ColiLoader *loader, const ColiSource *source, void *memory, ColiError *error) {
  const ColiMatrix *stored = &source->stored, resident = coli_source_matrix(source, NULL);
  int64_t panels = coli_ceil_div(BAND_BYTES, coli_rows_bytes(stored, COLI_PANEL_ROWS));
  int64_t band_rows = coli_min(stored->rows, panels * COLI_PANEL_ROWS);
  bool recodes = stored->format != resident.format;
  COLI_STAGING(staging, recodes ? coli_rows_bytes(stored, band_rows) : 0, error);
  // The pieces are short and lie anywhere, which suits only the page cache.
  ColiLoader buffered = *loader;
  buffered.direct = false;
  for (int64_t first = 0; first < stored->rows && coli_ok(error); first += band_rows) {
    char *place = (char *)memory + coli_rows_bytes(&resident, first);
    Band band = {&buffered, source, first, coli_min(band_rows, stored->rows - first), recodes ? staging : place,
                 place,     error};
    coli_parallel(loader->pool, coli_ceil_div(stored->columns, TASK_LINES), gather_lines, &band);
    if (recodes && coli_ok(error))
      coli_parallel(loader->pool, coli_ceil_div(band.rows, COLI_PANEL_ROWS), recode_panel, &band);
  }
  return coli_ok(error);
}

void coli_transposed_prefetch(const ColiSource *source) {
  int64_t start = file_offset(source, 0, 0);
  coli_file_advise(source->tensor->file, start,
                   file_offset(source, source->rows.count - 1, source->stored.columns - 1) - start);
}
