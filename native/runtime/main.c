// The entry point of every engine. Families have no set-up code of their own.
#include <stdlib.h>

#include "runtime/model/bandwidth.h"
#include "runtime/model/convert.h"
#include "runtime/model/disk_probe.h"
#include "runtime/model/self_check.h"
#include "runtime/serve/codec.h"
#include "runtime/serve/history_flags.h"
#include "runtime/serve/server.h"

static const char usage[] = "This engine is started by coli.\n"
                            "  serve --model FOLDER [--ctx N] [--chunk N] [--cap N] [--threads N] [--slots N]\n"
                            "        [--quant int4|int8] [--exact] [--numa] [--derived FILE]\n"
                            "        [--direct|--buffered] [--readers N] [--pilot N] [--topp P] [--topk K]\n"
                            "        [--dir FOLDER]... [--mirror FOLDER]... [--weight N]...\n"
                            "        [--usage FILE] [--usage-spare FILE] [--usage-save on|off] [--usage-decay D]\n"
                            "        [--usage-every SECONDS] [--export-usage FILE]\n"
                            "        [--pin known|always] [--pin-from FILE] [--pin-bytes N] [--repin TOKENS]\n"
                            "  convert --model FOLDER --quant int4|int8 --out FOLDER [--shard-bytes N]\n"
                            "        [--threads N] [--derived FILE]\n"
                            "  bandwidth [--threads N] [--numa]\n"
                            "  disk --file FILE [--readers N] [--block BYTES] [--ms N]\n"
                            "  check --quant int4|int8\n"
                            "  info\n";

typedef struct {
  ColiOptions options;
  ColiHistoryOptions history;
  int64_t slots;
  const char *out;
  int64_t shard_bytes;
  bool numa;
} Arguments;

static bool parse_option(Arguments *arguments, const char *flag, const char *value) {
  ColiOptions *options = &arguments->options;
  if (coli_history_flag(&arguments->history, flag, value)) return true;
  if (strcmp(flag, "--model") == 0) return (options->folder = value);
  if (coli_drives_option(&options->drives, flag, value)) return true;
  if (strcmp(flag, "--derived") == 0) return (options->derived = value);
  if (strcmp(flag, "--out") == 0) return (arguments->out = value);
  if (strcmp(flag, "--shard-bytes") == 0) return coli_parse_int(value, 1, COLI_SIZE_MAX, &arguments->shard_bytes);
  if (strcmp(flag, "--ctx") == 0) return coli_parse_int(value, 1, COLI_MAX_CONTEXT, &options->context);
  if (strcmp(flag, "--chunk") == 0) return coli_parse_int(value, 1, COLI_MAX_CHUNK, &options->chunk);
  if (strcmp(flag, "--cap") == 0) return coli_parse_int(value, 0, INT64_MAX, &options->store.cap);
  if (strcmp(flag, "--readers") == 0) return coli_parse_int(value, 0, COLI_MAX_READERS, &options->store.readers);
  if (strcmp(flag, "--pilot") == 0) return coli_parse_int(value, 0, COLI_MAX_GUESSES, &options->store.pilot);
  if (strcmp(flag, "--topp") == 0) return coli_parse_float(value, 0, 1, &options->store.trim_mass);
  if (strcmp(flag, "--topk") == 0) return coli_parse_int(value, 0, INT64_MAX, &options->store.trim_count);
  if (strcmp(flag, "--threads") == 0) return coli_parse_int(value, 1, COLI_MAX_THREADS, &options->threads);
  if (strcmp(flag, "--slots") == 0) return coli_parse_int(value, 1, COLI_MAX_SLOTS, &arguments->slots);
  if (strcmp(flag, "--quant") != 0) return false;
  options->quant = strcmp(value, "int4") == 0 ? COLI_QUANT_INT4 : COLI_QUANT_INT8;
  return strcmp(value, "int4") == 0 || strcmp(value, "int8") == 0;
}

static bool parse_arguments(Arguments *arguments, char **words) {
  for (; *words; words++) {
    if (strcmp(*words, "--exact") == 0) {
      arguments->options.exact = true;
    } else if (strcmp(*words, "--direct") == 0) {
      arguments->options.store.direct = COLI_DIRECT_ON;
    } else if (strcmp(*words, "--buffered") == 0) {
      arguments->options.store.direct = COLI_DIRECT_OFF;
    } else if (strcmp(*words, "--numa") == 0) {
      arguments->numa = true;
    } else if (words[1] && parse_option(arguments, words[0], words[1])) {
      words++;
    } else {
      return false;
    }
  }
  return true;
}

static void print_info(void) {
  printf("INFO family=%s version=%s cores=%d isas=", coli_family.id, COLI_VERSION, coli_os_cores());
  for (int isa = 0; isa < coli_isa_count(); isa++) {
    if (coli_isa_supported(isa)) printf("%s%s", coli_isa_name(isa), isa + 1 < coli_isa_count() ? "," : "\n");
  }
}

static void serve(const Arguments *arguments, ColiError *error) {
  double started = coli_os_seconds();
  ColiEngine *engine = coli_engine_open(&coli_family, &arguments->options, error);
  ColiHistory *history = engine ? coli_history_open(engine, &arguments->history, error) : NULL;
  if (history) coli_serve(engine, history, arguments->slots, coli_os_seconds() - started, stdin, stdout, error);
  coli_history_close(history, error);
  coli_engine_close(engine);
}

static void convert(const Arguments *arguments, ColiError *error) {
  ColiEngine *engine = coli_engine_inspect(&coli_family, &arguments->options, error);
  if (engine) coli_convert(engine, arguments->out, arguments->shard_bytes, stdin, stdout, error);
  coli_engine_close(engine);
}

static void print_bandwidth(const Arguments *arguments, ColiError *error) {
  int threads = arguments->options.threads ? (int)arguments->options.threads : coli_os_cores();
  int isa = coli_isa_choose(arguments->options.isa, error);
  if (isa < 0) return;
  double bytes = coli_read_bandwidth(threads, error), macs = coli_multiply_add_peak(isa, threads, error);
  if (coli_ok(error)) printf("BANDWIDTH bytes_per_s=%.0f macs_per_s=%.0f\n", bytes, macs);
}

static void print_check(const ColiOptions *options, ColiError *error) {
  int isa = coli_isa_choose(options->isa, error);
  if (isa < 0) return;
  ColiKernelErrors errors =
      coli_check_integer_kernels(isa, options->quant == COLI_QUANT_INT4 ? COLI_INT4 : COLI_INT8, error);
  if (coli_ok(error))
    printf("CHECK isa=%s kernel=%.3g rounding=%.3g\n", coli_isa_name(isa), errors.kernel, errors.rounding);
}

static int run(int count, char **words) {
  Arguments arguments = {.options = {.isa = getenv("COLI_ISA"),
                                     .chunk = COLI_DEFAULT_CHUNK,
                                     .store = {.readers = COLI_DEFAULT_READERS, .pilot = -1}},
                         .slots = 1};
  const char *command = count > 1 && parse_arguments(&arguments, words + 2) ? words[1] : "";
  const ColiOptions *options = &arguments.options;
  const char *obstacle = arguments.numa ? coli_os_interleave() : NULL;
  if (obstacle) fprintf(stderr, "--numa (COLI_NUMA) has no effect: %s.\n", obstacle);
  ColiError error = {0};
  if (strcmp(command, "serve") == 0 && options->folder && !arguments.out) {
    serve(&arguments, &error);
  } else if (strcmp(command, "convert") == 0 && options->folder && options->quant && arguments.out) {
    convert(&arguments, &error);
  } else if (strcmp(command, "bandwidth") == 0) {
    print_bandwidth(&arguments, &error);
  } else if (strcmp(command, "check") == 0 && options->quant) {
    print_check(options, &error);
  } else if (strcmp(command, "info") == 0) {
    print_info();
  } else if (count < 2 || strcmp(words[1], "disk") != 0 || !coli_disk_command(words + 2, &error)) {
    fputs(usage, stderr);
    return 2;
  }
  if (!coli_ok(&error)) printf("LOAD_FAIL kind=%s %s\n", coli_error_kind_name(&error), error.message);
  return !coli_ok(&error);
}

#ifdef _WIN32
int wmain(int count, wchar_t **wide) {
  char **words = coli_os_start(count, wide);
  return words ? run(count, words) : 1;
}
#else
int main(int count, char **words) { return run(count, words); }
#endif
