#include "runtime/history/history.h"

#include <stdlib.h>

#include "runtime/base/replace.h"
#include "runtime/history/usage_format.h"

// Fewer routes than Colibrì's threshold say little about which experts are hot.
enum { KNOWN_ROUTES = 5000, DEFAULT_INTERVAL_SECONDS = 15 };

struct ColiHistory {
  ColiExpertStore *store;
  ColiHistoryOptions options;
  ColiUsageShape shape;
  uint32_t *known, *draft; // what the files held at the last load or save, and the next table to write
  uint64_t *saved;         // the store's counts at that time: what it has gained since is in no file
  bool pins_by_file;
  bool said_detour, said_loss, said_repin;
  double saved_at;
  int64_t repinned_at; // tokens
};

static void say_once(bool *said, const ColiError *cause, const char *outcome, const char *path) {
  if (!*said) fprintf(stderr, "%s %s%s.\n", cause->message, outcome, path);
  *said = true;
}

static bool saves(const ColiHistory *history) { return history->options.path && !history->options.read_only; }

static void say_detour(ColiHistory *history, const ColiError *cause) {
  const char *spare = saves(history) ? history->options.spare : NULL;
  say_once(&history->said_detour, cause, spare ? "It is left as it is, and new counts go to " : "It is left as it is",
           spare ? spare : "");
}

static size_t table_bytes(const ColiHistory *history) {
  return (size_t)coli_usage_cells(&history->shape) * sizeof *history->draft;
}

static bool add_file(const ColiHistory *history, const char *path, bool any_engine, uint32_t *counts,
                     ColiError *error) {
  ColiFile *file = coli_file_open(path, error);
  if (!file) return false;
  bool plausible = file->size <= (1 << 20) + 64 * coli_usage_cells(&history->shape) ||
                   coli_fail(error, COLI_ERROR_FORMAT, "%s is too large to be this model's history.", path);
  char *data = plausible ? coli_allocate(file->size, 1, error) : NULL;
  bool ok = data && coli_file_read(file, data, 0, file->size, error) &&
            coli_usage_parse(&history->shape, path, data, file->size, any_engine, counts, error);
  free(data);
  coli_file_close(file);
  return ok;
}

static bool add_if_any(const ColiHistory *history, const char *path, uint32_t *counts, ColiError *error) {
  return !path || !coli_file_exists(path) || add_file(history, path, false, counts, error);
}

// Adds what the store has gained to a table, if one is given, and answers whether there is anything.
static bool add_unsaved(const ColiHistory *history, uint32_t *counts) {
  bool any = false;
  for (int64_t i = 0; i < history->store->layers.count; i++) {
    ColiExperts *layer = history->store->layers.items[i];
    const uint64_t *usage = coli_experts_usage(layer);
    int64_t cell = coli_experts_number(layer) * history->shape.experts;
    for (int64_t expert = 0, count = coli_experts_count(layer); expert < count; expert++, cell++) {
      any |= usage[expert] != history->saved[cell];
      if (counts) counts[cell] = coli_usage_sum(counts[cell], usage[expert] - history->saved[cell]);
    }
  }
  return any;
}

// From here on the store has gained nothing. A table takes the place of its counts. Answers their sum.
static uint64_t settle(ColiHistory *history, const uint32_t *counts) {
  uint64_t routes = 0;
  for (int64_t i = 0; i < history->store->layers.count; i++) {
    ColiExperts *layer = history->store->layers.items[i];
    uint64_t *usage = coli_experts_usage(layer);
    int64_t cell = coli_experts_number(layer) * history->shape.experts;
    for (int64_t expert = 0, count = coli_experts_count(layer); expert < count; expert++, cell++) {
      if (counts) usage[expert] = counts[cell];
      routes += history->saved[cell] = usage[expert];
    }
  }
  return routes;
}

// A device or a folder of that name must not be replaced.
static bool lock_file(ColiLock *lock, const char *path, ColiError *error) {
  if (coli_file_exists(path)) coli_file_close(coli_file_open(path, error));
  return coli_ok(error) && coli_lock_take(lock, path, error);
}

static bool write_draft(ColiHistory *history, const char *path, double decay, ColiError *error) {
  add_unsaved(history, history->draft);
  for (int64_t i = 0; decay > 0 && i < coli_usage_cells(&history->shape); i++)
    history->draft[i] = (uint32_t)(history->draft[i] * decay + 0.5);
  int64_t bytes;
  char *text = coli_usage_print(&history->shape, history->draft, &bytes, error);
  bool ok = text && coli_file_replace(path, text, bytes, error);
  free(text);
  return ok;
}

// Adds our gain to what the file holds by now. The counts of `absorbed`, if there is such a file, move into it too.
static bool merge_into(ColiHistory *history, const char *path, const char *absorbed, double decay, ColiError *error) {
  ColiLock lock, other;
  ColiError ignored = {0};
  if (!lock_file(&lock, path, error)) return false;
  memset(history->draft, 0, table_bytes(history));
  bool ok = add_if_any(history, path, history->draft, error);
  bool holds_other = ok && absorbed && coli_file_exists(absorbed) && lock_file(&other, absorbed, &ignored);
  bool absorbs = holds_other && add_file(history, absorbed, false, history->draft, &ignored);
  ok = ok && write_draft(history, path, decay, error);
  if (ok && absorbs) coli_os_unlink(absorbed);
  if (holds_other) coli_lock_release(&other);
  coli_lock_release(&lock);
  return ok;
}

static bool merge_into_spare(ColiHistory *history, double decay, const ColiError *cause) {
  const char *spare = history->options.spare;
  ColiError error = {0};
  say_detour(history, cause);
  if (!spare) return false;
  coli_make_parents(spare);
  if (!merge_into(history, spare, NULL, decay, &error)) {
    say_once(&history->said_loss, &error, "The new counts are kept only while this engine runs", "");
    return false;
  }
  add_if_any(history, history->options.path, history->draft, &error);
  return true;
}

static bool save(ColiHistory *history, double decay) {
  const ColiHistoryOptions *options = &history->options;
  if (!saves(history) || (decay == 0 && !add_unsaved(history, NULL))) return false;
  ColiError error = {0};
  bool ok =
      merge_into(history, options->path, options->spare, decay, &error) || merge_into_spare(history, decay, &error);
  history->saved_at = coli_os_seconds();
  if (!ok) return false;
  memcpy(history->known, history->draft, table_bytes(history));
  settle(history, history->pins_by_file ? NULL : history->known);
  return true;
}

static void export_counts(ColiHistory *history, ColiError *error) {
  const char *path = history->options.export_path;
  ColiLock lock;
  if (!path || !lock_file(&lock, path, error)) return;
  memcpy(history->draft, history->known, table_bytes(history));
  write_draft(history, path, 0, error);
  coli_lock_release(&lock);
}

bool coli_history_end_turn(ColiHistory *history) {
  bool saved = save(history, history->options.decay);
  export_counts(history, &(ColiError){0}); // the last export reports a failure
  return saved;
}

bool coli_history_keep_up(ColiHistory *history) {
  return saves(history) && coli_os_seconds() - history->saved_at >= history->options.interval && save(history, 0);
}

static bool pin(const ColiHistory *history, ColiError *error) {
  return coli_store_pin(history->store, history->options.pin_bytes ? history->options.pin_bytes : -1, error);
}

bool coli_history_repin(ColiHistory *history, int64_t tokens) {
  if (!history->options.repin || tokens - history->repinned_at < history->options.repin) return false;
  history->repinned_at = tokens;
  ColiError error = {0};
  if (!pin(history, &error)) say_once(&history->said_repin, &error, "Some experts were not pinned", "");
  return true;
}

static ColiUsageShape shape_of(const ColiEngine *engine) {
  ColiUsageShape shape = {.layers = engine->binder.layers, .engine = coli_usage_engine(engine->family->history_name)};
  for (int64_t i = 0; i < engine->experts.layers.count; i++) {
    const ColiExperts *layer = engine->experts.layers.items[i];
    shape.widths[coli_experts_number(layer)] = coli_experts_count(layer);
    shape.experts = coli_max(shape.experts, coli_experts_count(layer));
  }
  shape.widths[shape.layers] = shape.experts;
  return shape;
}

// Answers how many routes the store now knows of.
static uint64_t load(ColiHistory *history) {
  const ColiHistoryOptions *options = &history->options;
  ColiError own = {0}, spare = {0}, pins = {0};
  if (!add_if_any(history, options->path, history->known, &own)) say_detour(history, &own);
  if (!add_if_any(history, options->spare, history->known, &spare))
    say_once(&history->said_loss, &spare, "It is left as it is; delete it to have a spare history again", "");
  if (options->pin_path && !coli_file_exists(options->pin_path))
    coli_fail(&pins, COLI_ERROR_IO, "There is no file %s.", options->pin_path);
  history->pins_by_file = options->pin_path && add_file(history, options->pin_path, true, history->draft, &pins);
  if (!coli_ok(&pins)) say_once(&(bool){false}, &pins, "--pin (PIN) takes the model's own history instead", "");
  return settle(history, history->pins_by_file ? history->draft : history->known);
}

static void discard(ColiHistory *history) {
  free(history->known);
  free(history->draft);
  free(history->saved);
  free(history);
}

static ColiHistory *create(ColiEngine *engine, const ColiHistoryOptions *options, ColiError *error) {
  ColiHistory *history = coli_allocate(1, sizeof *history, error);
  if (!history) return NULL;
  *history = (ColiHistory){.store = &engine->experts, .shape = shape_of(engine), .saved_at = coli_os_seconds()};
  if (history->shape.experts > 0) history->options = *options;
  if (history->options.interval == 0) history->options.interval = DEFAULT_INTERVAL_SECONDS;
  int64_t cells = coli_usage_cells(&history->shape);
  history->known = coli_allocate(cells, sizeof *history->known, error);
  history->draft = coli_allocate(cells, sizeof *history->draft, error);
  history->saved = coli_allocate(cells, sizeof *history->saved, error);
  if (coli_ok(error)) return history;
  discard(history);
  return NULL;
}

bool coli_history_read(ColiEngine *engine, const ColiHistoryOptions *options, ColiError *error) {
  ColiHistory *history = create(engine, options, error);
  if (!history) return false;
  load(history);
  discard(history);
  return true;
}

ColiHistory *coli_history_open(ColiEngine *engine, const ColiOptions *loading, const ColiHistoryOptions *options,
                               ColiError *error) {
  ColiHistory *history = create(engine, options, error);
  if (!history) return NULL;
  uint64_t routes = load(history);
  ColiPinning pinning = history->options.pinning;
  bool pins = pinning != COLI_PIN_NEVER && routes >= (pinning == COLI_PIN_ALWAYS ? 1 : KNOWN_ROUTES);
  if (coli_engine_load(engine, loading, error) && pins) pin(history, error);
  if (coli_ok(error)) return history;
  discard(history);
  return NULL;
}

void coli_history_close(ColiHistory *history, ColiError *error) {
  if (!history) return;
  save(history, 0);
  if (coli_ok(error)) export_counts(history, error);
  discard(history);
}
