#include "runtime/storage/json.h"

#include <math.h>
#include <stdlib.h>

#include "runtime/base/os.h"

// A header of a million tensors fits; it bounds the memory that a hostile one can ask for.
enum { MAX_VALUES = 1 << 24 };

typedef struct {
  ColiJsonDocument *document;
  char *at; // the text ends in a NUL, which no rule accepts
  const char *source;
  ColiError *error;
} Parser;

static bool malformed(Parser *parser, const char *cause) {
  return coli_fail(parser->error, COLI_ERROR_FORMAT,
                   "%s is not valid JSON: %s at byte %lld. Repair it or download it again.", parser->source, cause,
                   (long long)(parser->at - parser->document->text));
}

static void skip_space(Parser *parser) {
  while (*parser->at == ' ' || *parser->at == '\n' || *parser->at == '\r' || *parser->at == '\t') parser->at++;
}

static bool accept(Parser *parser, const char *word) {
  size_t length = strlen(word);
  if (strncmp(parser->at, word, length) != 0) return false;
  parser->at += length;
  return true;
}

static bool accept_token(Parser *parser, const char *word) {
  skip_space(parser);
  return accept(parser, word);
}

static bool accept_digits(Parser *parser) {
  char *start = parser->at;
  while (*parser->at >= '0' && *parser->at <= '9') parser->at++;
  return parser->at > start;
}

// The value of four hex digits, or -1.
static int32_t hex_unit(const char *digits) {
  char copy[5] = {0};
  for (int i = 0; i < 4; i++) {
    if (!digits[i] || !strchr("0123456789abcdefABCDEF", digits[i])) return -1;
    copy[i] = digits[i];
  }
  return (int32_t)strtol(copy, NULL, 16);
}

static char *put_utf8(char *out, int32_t point) {
  static const unsigned char lead[] = {0x00, 0xc0, 0xe0, 0xf0};
  int tail = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
  *out++ = (char)(lead[tail] | point >> 6 * tail);
  while (tail--) *out++ = (char)(0x80 | (point >> 6 * tail & 0x3f));
  return out;
}

static bool parse_escape(Parser *parser, char **out) {
  static const char names[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
  const char *name = *parser->at ? strchr(names, *parser->at) : NULL;
  if (name) {
    *(*out)++ = meanings[name - names];
    parser->at++;
    return true;
  }
  int32_t point = accept(parser, "u") ? hex_unit(parser->at) : -1;
  if (point < 0) return malformed(parser, "a bad escape");
  parser->at += 4;
  int32_t low = strncmp(parser->at, "\\u", 2) == 0 ? hex_unit(parser->at + 2) : -1;
  if (point >> 10 == 0x36 && low >> 10 == 0x37) {
    point = 0x10000 + ((point & 0x3ff) << 10) + (low & 0x3ff);
    parser->at += 6;
  }
  *out = put_utf8(*out, point ? point : 0xfffd); // a NUL would cut the string, and could alias another name
  return true;
}

// Unescapes in place, after the opening quote.
static bool parse_string(Parser *parser, const char **string) {
  char *out = parser->at;
  *string = out;
  while (*parser->at != '"') {
    if ((unsigned char)*parser->at < ' ') return malformed(parser, "an unfinished string");
    char c = *parser->at++;
    if (c != '\\') {
      *out++ = c;
    } else if (!parse_escape(parser, &out)) {
      return false;
    }
  }
  parser->at++;
  *out = '\0';
  return true;
}

static bool parse_number(Parser *parser, double *number) {
  const char *start = parser->at;
  accept(parser, "-");
  if (!accept(parser, "Infinity") && !accept(parser, "NaN")) {
    if (!accept(parser, "0") && !accept_digits(parser)) return malformed(parser, "no value");
    if (accept(parser, ".") && !accept_digits(parser)) return malformed(parser, "a bad number");
    if (accept(parser, "e") || accept(parser, "E")) {
      if (!accept(parser, "+")) accept(parser, "-");
      if (!accept_digits(parser)) return malformed(parser, "a bad number");
    }
  }
  *number = strtod(start, NULL);
  return true;
}

static bool parse_value(Parser *parser, const char *key, int depth);

static bool parse_members(Parser *parser, bool keyed, int depth) {
  const char *close = keyed ? "}" : "]";
  if (depth >= COLI_MAX_JSON_DEPTH)
    return malformed(parser, "nesting past the limit of " COLI_TEXT(COLI_MAX_JSON_DEPTH));
  if (accept_token(parser, close)) return true;
  do {
    const char *key = NULL;
    if (keyed && !accept_token(parser, "\"")) return malformed(parser, "no key");
    if (keyed && !parse_string(parser, &key)) return false;
    if (keyed && !accept_token(parser, ":")) return malformed(parser, "no colon");
    if (!parse_value(parser, key, depth + 1)) return false;
  } while (accept_token(parser, ","));
  return accept(parser, close) || malformed(parser, "no comma or closing bracket");
}

static bool parse_value(Parser *parser, const char *key, int depth) {
  int64_t index = parser->document->values.count;
  if (index == MAX_VALUES) return malformed(parser, "more than 16 million values");
  const ColiJson *reserved = COLI_PUSH(&parser->document->values, parser->error);
  if (!reserved) return false;
  ColiJson value = {.key = key};
  bool ok = true;
  skip_space(parser);
  if (*parser->at == '{' || *parser->at == '[') {
    value.type = *parser->at++ == '{' ? COLI_JSON_OBJECT : COLI_JSON_ARRAY;
    ok = parse_members(parser, value.type == COLI_JSON_OBJECT, depth);
  } else if (accept(parser, "\"")) {
    value.type = COLI_JSON_STRING;
    ok = parse_string(parser, &value.string);
  } else if (accept(parser, "true")) {
    value.type = COLI_JSON_BOOL;
    value.number = 1;
  } else if (accept(parser, "false")) {
    value.type = COLI_JSON_BOOL;
  } else if (!accept(parser, "null")) {
    value.type = COLI_JSON_NUMBER;
    ok = parse_number(parser, &value.number);
  }
  value.extent = (int32_t)(parser->document->values.count - index);
  parser->document->values.items[index] = value;
  return ok;
}

bool coli_json_parse(ColiJsonDocument *document, char *text, int64_t bytes, const char *source, ColiError *error) {
  *document = (ColiJsonDocument){.text = text};
  text[bytes] = '\0';
  Parser parser = {document, text, source, error};
  accept(&parser, "\xef\xbb\xbf");
  skip_space(&parser);
  if (*parser.at != '{') return malformed(&parser, "no object");
  if (!parse_value(&parser, NULL, 0)) return false;
  skip_space(&parser);
  return parser.at == text + bytes || malformed(&parser, "text after the end");
}

bool coli_json_load(ColiJsonDocument *document, const char *path, int64_t max_bytes, ColiError *error) {
  *document = (ColiJsonDocument){0};
  ColiFile *file = coli_file_open(path, error);
  if (!file) return false;
  bool ok = file->size <= max_bytes || coli_fail(error, COLI_ERROR_FORMAT, "%s has %lld bytes; the limit is %lld.",
                                                 path, (long long)file->size, (long long)max_bytes);
  ok = ok && (document->text = coli_allocate(file->size + 1, 1, error)) &&
       coli_file_read(file, document->text, 0, file->size, error) &&
       coli_json_parse(document, document->text, file->size, path, error);
  coli_file_close(file);
  return ok;
}

void coli_json_free(ColiJsonDocument *document) {
  free(document->text);
  free(document->values.items);
  *document = (ColiJsonDocument){0};
}

const ColiJson *coli_json_member(const ColiJson *object, const char *key) {
  if (!object || object->type != COLI_JSON_OBJECT) return NULL;
  const ColiJson *found = NULL;
  COLI_JSON_EACH(member, object) {
    if (strcmp(member->key, key) == 0) found = member;
  }
  return found;
}

bool coli_json_integer(const ColiJson *value, int64_t min, int64_t max, int64_t *result) {
  if (!value || value->type != COLI_JSON_NUMBER || value->number != floor(value->number)) return false;
  if (value->number < (double)min || value->number > (double)max) return false;
  *result = (int64_t)value->number;
  return true;
}
