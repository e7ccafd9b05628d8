// Experts and tables, which the runtime reads from files. Those are written to the current folder.
#include "cases/trial.h"

typedef struct {
  char path[32];
  ColiTensor tensor;
  ColiCatalog catalog;
  ColiLoader loader;
  ColiSource source;
} Stored;

static void close_stored(void *data) {
  Stored *stored = data;
  coli_pool_stop(stored->loader.pool);
  coli_file_close((ColiFile *)stored->tensor.file);
  remove(stored->path);
}

static Stored *store(const ColiMatrix *matrix) {
  bool is_new;
  Buffer *buffer = trial_buffer(BUFFER_SCRATCH, sizeof(Stored), &is_new);
  Stored *stored = (Stored *)buffer->data;
  if (!is_new) return stored;
  snprintf(stored->path, sizeof stored->path, "matrix-%d.bin", trial.buffer_count);
  FILE *file = coli_file_create(stored->path);
  trial_require(file && fwrite(matrix->data, (size_t)coli_matrix_bytes(matrix), 1, file) == 1 && fclose(file) == 0,
                "Cannot write a matrix to the current folder.");
  stored->tensor = (ColiTensor){.name = stored->path, .file = coli_file_open(stored->path, &trial.error)};
  stored->loader =
      (ColiLoader){&stored->catalog, coli_pool_start(1, &trial.error), coli_isa_recode(coli_isa_count() - 1)};
  stored->source = (ColiSource){
      .tensor = &stored->tensor, .rows = {0, matrix->rows, 1}, .stored = *matrix, .resident = matrix->format};
  trial_require(stored->tensor.file && stored->loader.pool, "Cannot read a matrix back.");
  buffer->close = close_stored;
  return stored;
}

static void close_store(void *experts) { coli_store_close(experts); }

ColiExperts *case_experts(ColiFormat format, int64_t count, int64_t width, int64_t inner) {
  // Each part is one matrix for all the experts, in which each begins at a panel.
  Stored *parts[COLI_EXPERT_PARTS];
  const int64_t rows[] = {inner, inner, width}, columns[] = {width, width, inner};
  for (int part = 0; part < COLI_EXPERT_PARTS; part++)
    parts[part] = store(case_matrix(format, count * coli_round_up(rows[part], COLI_PANEL_ROWS), columns[part]));
  bool is_new;
  Buffer *buffer = trial_buffer(BUFFER_SCRATCH, sizeof(ColiExpertStore), &is_new);
  ColiExpertStore *experts = (ColiExpertStore *)buffer->data;
  if (!is_new) return experts->layers.items[0];
  ColiExperts *layer = coli_store_add_layer(experts, 0, count, &trial.error);
  trial_require(layer, "Out of memory.");
  for (int64_t expert = 0; expert < count; expert++) {
    for (int part = 0; part < COLI_EXPERT_PARTS; part++) {
      ColiSource *source = &coli_expert_sources(layer, expert)[part];
      *source = parts[part]->source;
      source->rows = (ColiRows){expert * coli_round_up(rows[part], COLI_PANEL_ROWS), rows[part], 1};
      source->stored.rows = rows[part];
    }
  }
  trial_require(coli_store_open(experts, &parts[0]->loader, (ColiStoreOptions){0}, &trial.error),
                "Cannot load the experts.");
  buffer->close = close_store;
  return layer;
}

const ColiTable *case_table(int64_t rows, int64_t width) {
  Stored *stored = store(case_matrix(COLI_BF16, rows, width));
  ColiTable *table = case_scratch(sizeof *table);
  *table = (ColiTable){{&stored->source, 1, 1}, rows, &stored->loader};
  return table;
}
