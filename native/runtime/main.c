// The entry point of every engine. Families have no set-up code of their own.
#include <stdlib.h>

#include "runtime/cluster/cluster.h"
#include "runtime/model/bandwidth.h"
#include "runtime/model/convert.h"
#include "runtime/model/disk_probe.h"
#include "runtime/model/self_check.h"
#include "runtime/serve/server.h"
#include "runtime/serve/watch.h"
#include "runtime/settings/arguments.h"
#include "runtime/vulkan/adapters.h"

#ifdef _WIN32
#include "runtime/base/windows_shared.h"

// Names are ASCII. A value lasts as long as the process.
static const char *variable(const char *name) {
  wchar_t wide[64] = {0};
  for (int i = 0; name[i] && i + 1 < COLI_COUNT(wide); i++) wide[i] = (wchar_t)name[i];
  const wchar_t *value = _wgetenv(wide);
  return value ? coli_windows_utf8(value) : NULL;
}
#else
static const char *variable(const char *name) { return getenv(name); }
#endif

static int print_usage(void) {
  fputs("This engine is started by coli.\n"
        "  serve --model FOLDER [FLAG]...\n"
        "  inspect --model FOLDER [FLAG]...\n"
        "  convert --model FOLDER --quant int4|int8 --out FOLDER [FLAG]...\n"
        "  bandwidth [--threads N] [--numa]\n"
        "  disk --file FILE [--readers N] [--block BYTES] [--ms N]\n"
        "  check --quant int4|int8\n"
        "  devices\n"
        "  ranks [--rank-timeout SECONDS]\n"
        "  cluster --model FOLDER [FLAG]...\n"
        "  info\n"
        "Flags:\n",
        stderr);
  coli_arguments_describe(stderr);
  return 2;
}

static void print_info(void) {
  printf("INFO family=%s version=%s cores=%d mpi=%d", coli_family.id, COLI_VERSION, coli_os_cores(), coli_has_mpi);
  coli_backends_describe(coli_family.backends, stdout);
  fputs(" isas=", stdout);
  for (int isa = 0; isa < coli_isa_count(); isa++) {
    if (coli_isa_supported(isa)) printf("%s%s", coli_isa_name(isa), isa + 1 < coli_isa_count() ? "," : "\n");
  }
}

static void serve(const ColiArguments *arguments, ColiError *error) {
  double started = coli_os_seconds();
  ColiOptions options = arguments->options;
  ColiEngine *engine = coli_watch_parent(error) ? coli_cluster_inspect(&options, COLI_VERSION, error) : NULL;
  if (engine) coli_arguments_remark(engine, variable, stderr);
  ColiHistory *history = engine ? coli_history_open(engine, &options, &arguments->history, error) : NULL;
  if (history && coli_cluster_await(engine, error))
    coli_serve(engine, history, arguments->slots, coli_os_seconds() - started, stdin, stdout, error);
  coli_history_close(history, error);
  coli_engine_close(engine);
}

static void inspect(const ColiOptions *options, ColiError *error) {
  ColiEngine *engine = coli_engine_inspect(&coli_family, options, error);
  if (engine) printf("INSPECTED family=%s\n", coli_family.id);
  coli_engine_close(engine);
}

static void convert(const ColiArguments *arguments, ColiError *error) {
  ColiEngine *engine = coli_engine_inspect(&coli_family, &arguments->options, error);
  if (engine) coli_convert(engine, arguments->out, arguments->shard_bytes, stdin, stdout, error);
  coli_engine_close(engine);
}

static void print_bandwidth(const ColiArguments *arguments, ColiError *error) {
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

// False for a command that doesn't exist, or that lacks a flag.
static bool run_command(const char *command, const ColiArguments *arguments, ColiError *error) {
  const ColiOptions *options = &arguments->options;
  const char *obstacle = arguments->numa ? coli_os_interleave() : NULL;
  if (obstacle) fprintf(stderr, "--numa (COLI_NUMA) has no effect: %s.\n", obstacle);
  if (options->backend == COLI_BACKEND_CPU && (options->gpu.bytes || options->gpu.device_count))
    fputs("--gpu (COLI_VK_DEV) and --vram-bytes have no effect: the back end is the CPU.\n", stderr);
  if (strcmp(command, "serve") == 0 && options->folder && !arguments->out) {
    serve(arguments, error);
  } else if (strcmp(command, "inspect") == 0 && options->folder) {
    inspect(options, error);
  } else if (strcmp(command, "convert") == 0 && options->folder && options->quant && arguments->out) {
    convert(arguments, error);
  } else if (strcmp(command, "bandwidth") == 0) {
    print_bandwidth(arguments, error);
  } else if (strcmp(command, "check") == 0 && options->quant) {
    print_check(options, error);
  } else if (strcmp(command, "devices") == 0) {
    coli_adapters_print(stdout);
  } else if (strcmp(command, "ranks") == 0) {
    coli_cluster_print_ranks(&options->ranks, COLI_VERSION, error);
  } else if (strcmp(command, "cluster") == 0 && options->folder) {
    coli_cluster_print_placement(*options, &arguments->history, COLI_VERSION, error);
  } else if (strcmp(command, "info") == 0) {
    print_info();
  } else {
    return false;
  }
  return true;
}

static int run(int count, char **words) {
  static ColiArguments arguments;
  ColiError error = {0};
  if (count < 2) return print_usage();
  if (strcmp(words[1], "disk") == 0) {
    if (!coli_disk_command(words + 2, &error)) return print_usage();
  } else if (!coli_arguments_read(&arguments, words + 2, variable, &error)) {
    fprintf(stderr, "%s\n", error.message);
    return print_usage();
  } else if (!run_command(words[1], &arguments, &error)) {
    return print_usage();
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
