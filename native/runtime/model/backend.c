#include "runtime/model/backend.h"

static bool takes(const ColiBackendRow *row, const ColiSource *source, ColiError *error) {
  return row->formats >> source->resident & 1 ||
         coli_fail(error, COLI_ERROR_UNSUPPORTED, "--backend %s is refused: it doesn't take the format of %s.",
                   row->name, source->tensor->name);
}

bool coli_backend_check(const ColiBackendRow *row, const ColiBinder *binder, ColiError *error) {
  if (row->refusal)
    return coli_fail(error, COLI_ERROR_UNSUPPORTED, "--backend %s is refused: %s.", row->name, row->refusal);
  for (int64_t i = 0; i < binder->weights.count; i++) {
    if (binder->weights.items[i].matrix && !takes(row, &binder->weights.items[i].source, error)) return false;
  }
  for (int64_t i = 0; i < binder->experts->layers.count; i++) {
    ColiExperts *layer = binder->experts->layers.items[i];
    for (int64_t at = 0; at < coli_experts_count(layer) * COLI_EXPERT_PARTS; at++) {
      if (!takes(row, &coli_expert_sources(layer, at / COLI_EXPERT_PARTS)[at % COLI_EXPERT_PARTS], error)) return false;
    }
  }
  return true;
}

void coli_backends_describe(const ColiBackendRow rows[COLI_BACKENDS], FILE *output) {
  for (int i = 0; i < COLI_BACKENDS; i++) {
    if (!rows[i].refusal) fprintf(output, "%s%s", i == COLI_BACKEND_CPU ? " backends=" : ",", rows[i].name);
  }
  for (int i = 0; i < COLI_BACKENDS; i++) {
    if (!rows[i].refusal) fprintf(output, " parts.%s=%s", rows[i].name, rows[i].parts);
  }
}
