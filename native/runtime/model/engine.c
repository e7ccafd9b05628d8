#include "runtime/model/engine.h"

#include <ctype.h>
#include <stdlib.h>

#include "runtime/model/placement.h"
#include "runtime/vulkan/backend.h"
#include "runtime/vulkan/whole.h"

// The launcher dispatches on the trimmed, lower-case model_type, so the engine's own check must read it so too.
static void normalise_model_type(ColiJsonDocument *document) {
  ColiJson *type = (ColiJson *)coli_json_member(document->values.items, "model_type");
  if (!type || type->type != COLI_JSON_STRING) return;
  char *text = (char *)type->string + strspn(type->string, " \t\r\n");
  for (size_t end = strlen(text); end > 0 && isspace((unsigned char)text[end - 1]);) text[--end] = '\0';
  for (char *c = text; *c; c++) *c = (char)tolower((unsigned char)*c);
  type->string = text;
}

static bool configure(ColiEngine *engine, const char *folder, ColiError *error) {
  ColiJsonDocument document, meta = {0};
  char *meta_path = engine->family->meta ? coli_format(error, "%s/%s", folder, engine->family->meta) : NULL;
  if (coli_json_load(&document, engine->config_path, COLI_MAX_CONFIG_BYTES, error)) {
    normalise_model_type(&document);
    ColiConfig config = {.root = document.values.items, .path = engine->config_path, .error = error};
    if (coli_config_choice_or(&config, "model_type", engine->family->model_types, -1) < 0) {
      coli_fail(error, COLI_ERROR_FORMAT, "%s has no model_type.", engine->config_path);
    }
    bool has_meta =
        meta_path && coli_file_exists(meta_path) && coli_json_load(&meta, meta_path, COLI_MAX_CONFIG_BYTES, error);
    ColiConfig fallback = {.root = meta.values.items, .path = meta_path, .error = error};
    if (has_meta) config.fallback = &fallback;
    engine->sizes = engine->family->configure(engine->model, &config);
    for (int modality = 0; modality < COLI_MODALITIES; modality++)
      coli_tower_configure(&engine->towers[modality], engine->family, modality, &engine->sizes, config);
  }
  free(meta_path);
  coli_json_free(&meta);
  coli_json_free(&document);
  return coli_ok(error);
}

static bool choose_context(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  int64_t limit = coli_min(engine->sizes.max_context, COLI_MAX_CONTEXT);
  engine->context = options->context ? options->context : coli_min(engine->sizes.default_context, limit);
  engine->chunk = coli_min(options->chunk, engine->context);
  return engine->context <= limit ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED, "A context of %lld is past this model's limit of %lld. Lower --ctx.",
                   (long long)engine->context, (long long)limit);
}

static bool bind(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  engine->binder = (ColiBinder){.catalog = &engine->catalog,
                                .experts = &engine->experts,
                                .config_path = engine->config_path,
                                .quant = options->quant,
                                .exact = options->exact,
                                .context = engine->context,
                                .chunk = engine->chunk,
                                .head.wanted = options->head && options->draft,
                                .error = error};
  engine->family->bind(engine->model, &engine->binder);
  return coli_binder_finish(&engine->binder);
}

static bool start_loader(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  if ((engine->isa = coli_isa_choose(options->isa, error)) < 0) return false;
  ColiPool *pool = coli_pool_start(options->threads ? (int)options->threads : coli_os_cores(), error);
  engine->loader = (ColiLoader){.catalog = &engine->catalog, .pool = pool, .recode = coli_isa_recode(engine->isa)};
  return pool;
}

ColiEngine *coli_engine_inspect(const ColiFamily *family, const ColiOptions *options, ColiError *error) {
  ColiEngine *engine = coli_allocate(1, sizeof *engine, error);
  if (!engine) return NULL;
  engine->family = family;
  engine->draft = options->draft;
  engine->corpus = options->corpus;
  engine->meter = coli_meter_start(&engine->experts.stats.wait_seconds);
  engine->model = coli_allocate(1, family->model_bytes, error);
  engine->config_path = coli_format(error, "%s/config.json", options->folder);
  if (coli_ok(error) && configure(engine, options->folder, error) && choose_context(engine, options, error) &&
      coli_catalog_open(&engine->catalog, options->folder, &options->drives, error) &&
      (!options->derived || coli_catalog_add(&engine->catalog, options->derived, error)) &&
      bind(engine, options, error) && coli_backend_check(&family->backends[options->backend], &engine->binder, error) &&
      coli_catalog_use_drives(&engine->catalog, error) && start_loader(engine, options, error)) {
    return engine;
  }
  coli_engine_close(engine);
  return NULL;
}

static void mix(ColiEngine *engine, const void *data, int64_t bytes) {
  engine->fingerprint = coli_hash(engine->fingerprint, data, bytes);
}

static void mix_from_disk(ColiEngine *engine, const ColiTensor *tensor, ColiError *error) {
  char sample[COLI_SAMPLE_BYTES];
  int64_t bytes = coli_min(tensor->bytes, COLI_SAMPLE_BYTES);
  if (coli_file_read(tensor->file, sample, tensor->offset, bytes, error)) mix(engine, sample, bytes);
}

// A session's state holds what the tower made of its items. Until it is bound, a tower's model has only its config.
static void mix_tower(ColiEngine *engine, const ColiTower *tower) {
  if (!coli_ok(&tower->fault) || !coli_tower_is_stored(tower, &engine->catalog)) return;
  mix(engine, tower->model, (int64_t)tower->program->model_bytes);
  ColiError unread = {0}; // a tower that can't be read stops no text
  for (int64_t i = 0; i < engine->catalog.tensors.count; i++) {
    const ColiTensor *tensor = &engine->catalog.tensors.items[i];
    if (coli_tower_owns(tower, tensor)) mix_from_disk(engine, tensor, &unread);
  }
}

// Integers aren't trained and may differ anywhere, so they count whole. Experts and tables are sampled on disk.
static bool fingerprint(ColiEngine *engine, ColiError *error) {
  const ColiBinder *binder = &engine->binder;
  engine->fingerprint = binder->exact;
  mix(engine, engine->family->id, (int64_t)strlen(engine->family->id));
  mix(engine, engine->model, (int64_t)engine->family->config_bytes);
  for (int64_t i = 0; i < binder->weights.count; i++) mix(engine, &binder->weights.items[i].sample, sizeof(uint64_t));
  for (int64_t i = 0; i < binder->integers.count; i++)
    mix(engine, *binder->integers.items[i].values, coli_integer_bytes(&binder->integers.items[i]));
  for (int64_t i = 0; i < binder->tables.count; i++)
    mix_from_disk(engine, binder->tables.items[i]->parts.items[0].tensor, error);
  for (int64_t i = 0; i < engine->experts.layers.count; i++)
    mix_from_disk(engine, coli_expert_sources(engine->experts.layers.items[i], 0)[COLI_DOWN].tensor, error);
  for (int modality = 0; modality < COLI_MODALITIES; modality++) mix_tower(engine, &engine->towers[modality]);
  return coli_ok(error);
}

static bool allocate_scratch(ColiEngine *engine, ColiError *error) {
  ColiBinder *binder = &engine->binder;
  coli_bind_scratch(binder, &engine->batch.tokens, sizeof(int32_t));
  coli_bind_scratch(binder, &engine->batch.positions, sizeof(int32_t));
  coli_bind_scratch(binder, &engine->batch.outputs, sizeof(int32_t));
  coli_bind_scratch(binder, &engine->batch.spans, sizeof(ColiSpan));
  coli_bind_scratch(binder, &engine->batch.embedded, sizeof(float *));
  coli_bind_scratch(binder, &engine->batch.packed, coli_packed_row_bytes(binder));
  return coli_place_scratch(binder, 1, &engine->scratch, "a chunk's activations", error);
}

// Its tensors are in memory by now, and Windows can't remove the launcher's temporary folder while it is open.
static void close_derived(ColiCatalog *catalog) {
  ColiShard *last = &catalog->shards.items[catalog->shards.count - 1];
  coli_file_close(last->file);
  last->file = NULL;
}

static bool attach(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  if (options->backend != COLI_BACKEND_VULKAN) return !options->attach || options->attach(engine, options, error);
  if (!options->attach) return coli_vulkan_attach(engine, options, error);
  return coli_fail(error, COLI_ERROR_UNSUPPORTED, "--backend vulkan can't be combined with --ranks. Drop one of them.");
}

bool coli_engine_load(ColiEngine *engine, const ColiOptions *options, ColiError *error) {
  bool ok = attach(engine, options, error) && allocate_scratch(engine, error) &&
            coli_load_weights(&engine->binder, &engine->loader, &engine->weights, "the dense weights", error) &&
            fingerprint(engine, error) && coli_store_open(&engine->experts, &engine->loader, options->store, error) &&
            (!engine->vulkan || coli_vulkan_start(engine, options, error));
  if (ok && options->derived) close_derived(&engine->catalog);
  return ok;
}

ColiEngine *coli_engine_open(const ColiFamily *family, const ColiOptions *options, ColiError *error) {
  ColiEngine *engine = coli_engine_inspect(family, options, error);
  if (engine && coli_engine_load(engine, options, error)) return engine;
  coli_engine_close(engine);
  return NULL;
}

void coli_engine_close(ColiEngine *engine) {
  if (!engine) return;
  coli_whole_close(engine->whole);
  coli_pool_stop(engine->loader.pool);
  for (int modality = 0; modality < COLI_MODALITIES; modality++) coli_tower_close(&engine->towers[modality]);
  coli_arena_free(&engine->scratch);
  coli_arena_free(&engine->weights);
  coli_binder_free(&engine->binder);
  coli_store_close(&engine->experts);
  coli_catalog_close(&engine->catalog);
  free(engine->config_path);
  free(engine->model);
  free(engine);
}
