#include "runtime/serve/history_flags.h"

#include "runtime/serve/codec.h"

static bool is(const char *text, const char *word) { return strcmp(text, word) == 0; }

bool coli_history_flag(ColiHistoryOptions *options, const char *flag, const char *value) {
  if (is(flag, "--usage")) return (options->path = value);
  if (is(flag, "--usage-spare")) return (options->spare = value);
  if (is(flag, "--usage-save")) return (options->read_only = is(value, "off")) || is(value, "on");
  if (is(flag, "--usage-decay")) return coli_parse_float(value, 1e-300, 1, &options->decay);
  if (is(flag, "--usage-every")) return coli_parse_float(value, 1e-300, 1e9, &options->interval);
  if (is(flag, "--export-usage")) return (options->export_path = value);
  if (is(flag, "--pin-from")) return (options->pin_path = value);
  if (is(flag, "--pin-bytes")) return coli_parse_int(value, 1, COLI_SIZE_MAX, &options->pin_bytes);
  if (is(flag, "--repin")) return coli_parse_int(value, 0, INT64_MAX, &options->repin);
  if (!is(flag, "--pin")) return false;
  options->pinning = is(value, "always") ? COLI_PIN_ALWAYS : COLI_PIN_WHEN_KNOWN;
  return is(value, "always") || is(value, "known");
}
