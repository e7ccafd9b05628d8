#include "runtime/model/binder.h"

#include <stdio.h>
#include <stdlib.h>

bool coli_each_layer(ColiBinder *binder, int64_t layer, int64_t layers) {
  binder->layer = layer;
  if (!binder->head.width) binder->layers = coli_max(binder->layers, layers);
  coli_require(binder, binder->layers <= COLI_MAX_LAYERS, "the limit is " COLI_TEXT(COLI_MAX_LAYERS) " layers");
  return layer < layers && coli_ok(binder->error);
}

bool coli_each_expert(ColiBinder *binder, int64_t expert, int64_t experts) {
  binder->expert = expert;
  return expert < experts && coli_ok(binder->error);
}

void coli_require(ColiBinder *binder, bool condition, const char *message) {
  if (!condition) coli_fail(binder->error, COLI_ERROR_FORMAT, "%s: %s.", binder->config_path, message);
}

void coli_limit_context(ColiBinder *binder, int64_t tokens, const char *reason) {
  if (binder->context <= tokens) return;
  coli_fail(binder->error, COLI_ERROR_UNSUPPORTED,
            "A context of %lld is past this model's limit of %lld: %s. Lower --ctx.", (long long)binder->context,
            (long long)tokens, reason);
}

// The generator limits a name's length, so the numbers always fit.
static void expand(const ColiBinder *binder, const char *pattern, char name[COLI_NAME_BYTES]) {
  int length = 0;
  for (const char *at = pattern; *at && length < COLI_NAME_BYTES - (int)sizeof binder->root; at++) {
    if (*at != '{') {
      name[length++] = *at;
      continue;
    }
    long long number = at[1] == 'l' ? binder->layer : binder->expert;
    length += at[1] == 'r' ? snprintf(name + length, sizeof binder->root, "%s", binder->root)
                           : snprintf(name + length, 24, "%lld", number);
    at = strchr(at, '}');
  }
  name[length] = '\0';
}

bool coli_has_tensor(ColiBinder *binder, const char *pattern) {
  char name[COLI_NAME_BYTES];
  expand(binder, pattern, name);
  return coli_source_exists(binder->catalog, name);
}

bool coli_bind_head(ColiBinder *binder, const char *tensor, int64_t layer, int64_t width) {
  ColiHeadBinding *head = &binder->head;
  binder->layer = layer;
  if (!head->wanted || !coli_ok(binder->error) || !coli_has_tensor(binder, tensor)) return false;
  head->width = width;
  coli_bind_state(binder, &head->recent, COLI_STATE_RECENT, width, 1, COLI_UNDO_TOKENS);
  coli_bind_scratch(binder, &head->fresh, width * (int64_t)sizeof(float));
  coli_bind_scratch(binder, &head->rows, width * (int64_t)sizeof(float));
  return true;
}

void coli_bind_containers(ColiBinder *binder, ColiNibbles nibbles, const char *overrides, const char *meta) {
  binder->catalog->nibbles = nibbles;
  if (*overrides) coli_catalog_override(binder->catalog, overrides, binder->error);
  if (*meta) coli_catalog_read_groups(binder->catalog, meta, binder->error);
}

void coli_bind_root(ColiBinder *binder, const char *candidates, const char *tensor) {
  char pattern[COLI_NAME_BYTES];
  snprintf(pattern, sizeof pattern, "{root}.%s", tensor);
  for (const char *at = candidates; at; at = strchr(at, '|'), at = at ? at + 1 : NULL) {
    snprintf(binder->root, sizeof binder->root, "%.*s", (int)strcspn(at, "|"), at);
    if (coli_has_tensor(binder, pattern)) return;
  }
  snprintf(binder->root, sizeof binder->root, "%.*s", (int)strcspn(candidates, "|"), candidates);
}

static ColiQuant quant_for(const ColiBinder *binder, ColiPrecision precision) {
  if (precision >= COLI_AS_STORED) return COLI_QUANT_NONE;
  bool needs_int8 = precision == COLI_AT_LEAST_INT8 || binder->head.width;
  return needs_int8 && binder->quant == COLI_QUANT_INT4 ? COLI_QUANT_INT8 : binder->quant;
}

static bool find(ColiBinder *binder, ColiSource *source, ColiPrecision precision, ColiView view) {
  if (!coli_ok(binder->error)) return false;
  char name[COLI_NAME_BYTES];
  expand(binder, view.name, name);
  int64_t all = coli_shape_size(&view.shape) / coli_max(coli_matrix_columns(&view.shape, view.transposed), 1);
  ColiRows rows = view.rows.step ? view.rows : (ColiRows){0, all, 1};
  if (coli_shape_size(&view.shape) <= 0 || rows.count <= 0 ||
      rows.first + coli_size_mul(rows.count - 1, rows.step) >= all) {
    return coli_fail(binder->error, COLI_ERROR_FORMAT, "%s: its sizes leave no values in tensor %s.",
                     binder->config_path, name);
  }
  ColiQuant quant = quant_for(binder, precision);
  if (!coli_source_find(source, binder->catalog, name, &view.shape, rows, view.transposed, quant, binder->error))
    return false;
  if (precision >= COLI_AS_STORED && coli_is_tiled(source->resident)) {
    return coli_fail(binder->error, COLI_ERROR_FORMAT, "%s: tensor %s must not be quantised. Convert the model again.",
                     source->tensor->file->path, name);
  }
  binder->widest_input = coli_max(binder->widest_input, source->stored.columns);
  return true;
}

static void add_weight(ColiBinder *binder, ColiWeight weight) {
  ColiWeight *place = COLI_PUSH(&binder->weights, binder->error);
  if (place) *place = weight;
}

void coli_bind_matrix(ColiBinder *binder, ColiMatrix *matrix, ColiPrecision precision, int use, ColiView view) {
  ColiWeight weight = {.matrix = matrix, .use = use};
  if (find(binder, &weight.source, precision, view)) add_weight(binder, weight);
}

void coli_bind_vector(ColiBinder *binder, const float **vector, ColiView view) {
  ColiWeight weight = {.vector = vector};
  if (!find(binder, &weight.source, COLI_AS_STORED, view)) return;
  weight.source.resident = COLI_F32;
  add_weight(binder, weight);
}

void coli_bind_integers(ColiBinder *binder, const int64_t **values, ColiView view) {
  char name[COLI_NAME_BYTES];
  expand(binder, view.name, name);
  const ColiTensor *tensor =
      coli_ok(binder->error) ? coli_integers_find(binder->catalog, name, &view.shape, binder->error) : NULL;
  ColiIntegers *place = tensor ? COLI_PUSH(&binder->integers, binder->error) : NULL;
  if (place) *place = (ColiIntegers){tensor, values};
}

void coli_bind_table_part(ColiBinder *binder, ColiTable *table, ColiView view) {
  ColiTable **listed = table->parts.items ? NULL : COLI_PUSH(&binder->tables, binder->error);
  if (listed) *listed = table;
  ColiSource *part = coli_ok(binder->error) ? COLI_PUSH(&table->parts, binder->error) : NULL;
  if (part && find(binder, part, COLI_AS_STORED, view)) table->rows += part->stored.rows;
}

void coli_bind_experts(ColiBinder *binder, ColiExperts **experts, int64_t count) {
  coli_require(binder, count <= COLI_MAX_EXPERTS_PER_LAYER,
               "the limit is " COLI_TEXT(COLI_MAX_EXPERTS_PER_LAYER) " experts a layer");
  if (coli_ok(binder->error)) *experts = coli_store_add_layer(binder->experts, binder->layer, count, binder->error);
  if (coli_ok(binder->error) && binder->head.width) coli_store_set_apart(binder->experts);
}

// An expert with tensors of its own may have all three in one instead.
static bool find_merged(ColiBinder *binder, ColiSource *source, int part, ColiView view) {
  const char *number = strstr(view.name, "{expert}.");
  if (!number || view.rows.step || view.transposed || view.shape.rank != 2 || coli_shape_size(&view.shape) <= 0)
    return false;
  char pattern[COLI_NAME_BYTES], module[COLI_NAME_BYTES];
  snprintf(pattern, sizeof pattern, "%.*s{expert}", (int)(number - view.name), view.name);
  expand(binder, pattern, module);
  if (!coli_source_find_merged(source, binder->catalog, module, part, &view.shape,
                               quant_for(binder, COLI_ANY_PRECISION), binder->error))
    return false;
  binder->widest_input = coli_max(binder->widest_input, source->stored.columns);
  return true;
}

static void keep_as_stored(ColiSource *source) { source->resident = source->stored.format; }

static bool share_input(const ColiSource *a, const ColiSource *b) {
  return a->resident == b->resident || (!coli_is_tiled(a->resident) && !coli_is_tiled(b->resident));
}

void coli_bind_expert(ColiBinder *binder, ColiExperts *experts, int part, ColiView view) {
  ColiSource *source = &coli_expert_sources(experts, binder->expert)[part], *first = coli_expert_sources(experts, 0);
  if (!find_merged(binder, source, part, view) && !find(binder, source, COLI_ANY_PRECISION, view)) return;
  // The gate and up matrices of a layer share one copy of their input, whose form depends on the format. So where
  // --quant leaves one of them as it is stored, it leaves them all.
  if (part == COLI_DOWN || share_input(source, first)) return;
  keep_as_stored(source);
  bool converted = coli_is_tiled(source->stored.format) || coli_is_tiled(first->stored.format);
  for (int64_t expert = binder->expert; expert >= 0 && coli_is_tiled(first->resident) && !converted; expert--) {
    keep_as_stored(&coli_expert_sources(experts, expert)[COLI_GATE]);
    keep_as_stored(&coli_expert_sources(experts, expert)[COLI_UP]);
  }
  if (converted) {
    coli_fail(binder->error, COLI_ERROR_UNSUPPORTED,
              "%s: tensor %s is quantised unlike the rest of its layer. Convert the model again.",
              source->tensor->file->path, source->tensor->name);
  }
}

bool coli_name_matches(const char *pattern, const char *name) {
  const char *star = NULL, *retry = NULL;
  while (*name) {
    if (*pattern == '*') {
      star = ++pattern;
      retry = name;
    } else if (*pattern == *name) {
      pattern++, name++;
    } else if (star) {
      pattern = star;
      name = ++retry;
    } else {
      return false;
    }
  }
  return pattern[strspn(pattern, "*")] == '\0';
}

void coli_bind_unused(ColiBinder *binder, const char *pattern) {
  char expanded[COLI_NAME_BYTES];
  expand(binder, pattern, expanded);
  for (int64_t i = 0; i < binder->catalog->tensors.count; i++) {
    ColiTensor *tensor = &binder->catalog->tensors.items[i];
    if (tensor->claimed || !coli_name_matches(expanded, tensor->name)) continue;
    tensor->claimed = true;
    ColiFormat format;
    ColiTensor *scales = coli_float_format(tensor, &format) ? NULL : coli_scales_find(binder->catalog, tensor->name);
    if (scales) scales->claimed = true;
  }
}

void coli_bind_unused_layers(ColiBinder *binder, const char *pattern, int64_t first, int64_t count) {
  for (binder->layer = first; binder->layer < first + coli_min(count, COLI_MAX_LAYERS); binder->layer++)
    coli_bind_unused(binder, pattern);
}

void coli_bind_state(ColiBinder *binder, ColiState *state, ColiStateExtent extent, int64_t entry_values,
                     int64_t entry_tokens, int64_t window) {
  // A window may begin anywhere in an entry.
  int64_t tokens = extent == COLI_STATE_CONTEXT
                       ? binder->context
                       : coli_min(binder->context, window + COLI_UNDO_TOKENS + entry_tokens - 1);
  bool halves = !binder->exact && (extent == COLI_STATE_CONTEXT || extent == COLI_STATE_WINDOW);
  *state = (ColiState){.index = binder->states.count,
                       .extent = extent,
                       .format = halves ? COLI_F16 : COLI_F32,
                       .entry_values = entry_values,
                       .entry_tokens = entry_tokens,
                       .entries = extent == COLI_STATE_SEQUENCE ? 1 : coli_ceil_div(tokens, entry_tokens)};
  ColiState *place = COLI_PUSH(&binder->states, binder->error);
  if (place) *place = *state;
}

void coli_bind_scratch(ColiBinder *binder, void *pointer, int64_t row_bytes) {
  ColiBuffer *buffer = NULL;
  for (int64_t i = 0; i < binder->scratch.count; i++) {
    if (binder->scratch.items[i].pointer == pointer) buffer = &binder->scratch.items[i];
  }
  if (!buffer && !(buffer = COLI_PUSH(&binder->scratch, binder->error))) return;
  buffer->pointer = pointer;
  buffer->bytes = coli_max(buffer->bytes, coli_size_mul(row_bytes, binder->chunk));
}

bool coli_binder_finish(ColiBinder *binder) {
  if (binder->head.width && !coli_ok(binder->error)) {
    char *message = binder->error->message;
    size_t length = strlen(message);
    snprintf(message + length, sizeof binder->error->message - length, " --no-mtp leaves the draft head out.");
  }
  for (int64_t i = 0; coli_ok(binder->error) && i < binder->catalog->tensors.count; i++) {
    const ColiTensor *tensor = &binder->catalog->tensors.items[i];
    if (tensor->claimed) continue;
    coli_fail(binder->error, COLI_ERROR_UNSUPPORTED,
              "%s: no block reads tensor %.600s, so the output could be wrong. Check that config.json belongs to these "
              "weights, or list the tensor as `unused` in the family's descriptor.",
              tensor->file->path, tensor->name);
  }
  return coli_ok(binder->error);
}

void coli_binder_free(ColiBinder *binder) {
  for (int64_t i = 0; i < binder->tables.count; i++) free(binder->tables.items[i]->parts.items);
  free(binder->tables.items);
  free(binder->integers.items);
  free(binder->weights.items);
  free(binder->scratch.items);
  free(binder->states.items);
}
