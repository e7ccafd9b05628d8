#include "runtime/history/usage_format.h"

#include <stdio.h>

#include "runtime/base/memory.h"

enum { DIMENSIONS = -1, IDENTITY = -2, VERSION = 1, RECORD_BYTES = 24 };

// FNV-1a.
uint32_t coli_usage_engine(const char *name) {
  uint32_t hash = 2166136261u;
  for (; *name; name++) hash = (hash ^ (unsigned char)*name) * 16777619u;
  return hash;
}

typedef struct {
  const ColiUsageShape *shape;
  const char *path, *at, *end;
  bool any_engine;
  uint32_t *counts; // NULL only checks
  ColiError *error;
  long long line;
} Parser;

static bool has_dimensions(const Parser *parser, int64_t layers, int64_t experts) {
  const ColiUsageShape *shape = parser->shape;
  return (layers == shape->layers && experts == shape->experts) ||
         coli_fail(parser->error, COLI_ERROR_FORMAT,
                   "%s is another model's history: it has %lld layers of %lld experts, not %lld of %lld.", parser->path,
                   (long long)layers, (long long)experts, (long long)shape->layers, (long long)shape->experts);
}

static bool has_identity(const Parser *parser, int64_t version, int64_t engine) {
  if (version > VERSION) {
    return coli_fail(parser->error, COLI_ERROR_UNSUPPORTED, "%s is a history of version %lld, and we read %d.",
                     parser->path, (long long)version, VERSION);
  }
  return engine == parser->shape->engine || parser->any_engine ||
         coli_fail(parser->error, COLI_ERROR_FORMAT, "%s is another family's history: its engine is %lld, not %lld.",
                   parser->path, (long long)engine, (long long)parser->shape->engine);
}

static void add(const Parser *parser, int64_t layer, int64_t expert, uint32_t count) {
  if (!parser->counts || expert >= parser->shape->widths[layer]) return;
  uint32_t *cell = &parser->counts[layer * parser->shape->experts + expert];
  *cell = coli_usage_sum(*cell, count);
}

static bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Whether anything follows.
static bool skip_spaces(Parser *parser) {
  for (; parser->at < parser->end && is_space(*parser->at); parser->at++) parser->line += *parser->at == '\n';
  return parser->at < parser->end;
}

static bool read_number(Parser *parser, int64_t *number) {
  if (!skip_spaces(parser)) return false;
  bool negative = *parser->at == '-';
  const char *digits = parser->at += negative;
  for (*number = 0; parser->at < parser->end && !is_space(*parser->at); parser->at++) {
    if (*parser->at < '0' || *parser->at > '9') return false;
    if ((*number = *number * 10 + (*parser->at - '0')) > UINT32_MAX) return false;
  }
  if (negative) *number = -*number;
  return parser->at > digits;
}

static bool parse_text(Parser parser) {
  bool declared = false, strays = false;
  for (int64_t layer, expert, count; skip_spaces(&parser);) {
    long long line = parser.line;
    if (!read_number(&parser, &layer) || !read_number(&parser, &expert) || !read_number(&parser, &count) || count < 0) {
      return coli_fail(parser.error, COLI_ERROR_FORMAT,
                       "%s is damaged: line %lld is not a layer, an expert and a count.", parser.path, line);
    }
    if (layer == DIMENSIONS && !has_dimensions(&parser, expert, count)) return false;
    if (layer == IDENTITY && !has_identity(&parser, expert, count)) return false;
    declared |= layer == DIMENSIONS;
    if (layer < 0) continue;
    bool inside = layer <= parser.shape->layers && expert >= 0 && expert < parser.shape->experts;
    if (inside) add(&parser, layer, expert, (uint32_t)count);
    strays |= !inside;
  }
  // Without a header, these are the only sign of a larger model's history, which a save would cut down.
  return declared || !strays || parser.any_engine ||
         coli_fail(parser.error, COLI_ERROR_FORMAT,
                   "%s is another model's history: it counts experts that this one lacks.", parser.path);
}

static uint32_t word_at(const Parser *parser, int64_t index) {
  uint32_t word;
  memcpy(&word, parser->at + index * 4, sizeof word);
  return word;
}

static bool parse_binary(Parser parser) {
  const ColiUsageShape *shape = parser.shape;
  int64_t bytes = parser.end - parser.at, cells = shape->layers * shape->experts;
  if (bytes >= 12 && !has_dimensions(&parser, word_at(&parser, 1), word_at(&parser, 2))) return false;
  if (bytes != (3 + cells) * 4)
    return coli_fail(parser.error, COLI_ERROR_FORMAT, "%s is damaged: its table has the wrong length.", parser.path);
  for (int64_t i = 0; i < cells; i++) add(&parser, i / shape->experts, i % shape->experts, word_at(&parser, 3 + i));
  return true;
}

bool coli_usage_parse(const ColiUsageShape *shape, const char *path, const char *data, int64_t bytes, bool any_engine,
                      uint32_t *counts, ColiError *error) {
  Parser parser = {shape, path, data, data + bytes, any_engine, NULL, error, 1};
  bool (*parse)(Parser) = bytes >= 4 && memcmp(data, "IKU1", 4) == 0 ? parse_binary : parse_text;
  if (bytes >= 3 && memcmp(data, "\xef\xbb\xbf", 3) == 0) parser.at += 3;
  if (!parse(parser)) return false;
  parser.counts = counts;
  return parse(parser);
}

static int print_record(char *text, int64_t first, int64_t second, int64_t third) {
  return snprintf(text, RECORD_BYTES, "%lld %lld %lld\n", (long long)first, (long long)second, (long long)third);
}

char *coli_usage_print(const ColiUsageShape *shape, const uint32_t *counts, int64_t *bytes, ColiError *error) {
  int64_t cells = coli_usage_cells(shape), records = 0;
  for (int64_t i = 0; i < cells; i++) records += counts[i] > 0;
  char *text = coli_allocate(2 + records, RECORD_BYTES, error);
  *bytes = 0;
  if (!text || records == 0) return text;
  *bytes += print_record(text, DIMENSIONS, shape->layers, shape->experts);
  *bytes += print_record(text + *bytes, IDENTITY, VERSION, shape->engine);
  for (int64_t i = 0; i < cells; i++) {
    if (counts[i]) *bytes += print_record(text + *bytes, i / shape->experts, i % shape->experts, counts[i]);
  }
  return text;
}
