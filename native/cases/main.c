// The runner of the kernel table, which `coli kernels` starts in an empty folder. Its lines have tab-separated fields:
//
//   list                KERNEL  name  file
//   compare KERNEL...   START  name  sizes  isa, and then  COMPARED  error  tolerance  problem
//   bench KERNEL...     START likewise, and then  TIMED  seconds  bytes  multiply-adds
#include <stdlib.h>

#include "cases/trial.h"

enum { SEVERAL_THREADS = 3, LEAST_TIMINGS = 3 };
static const double TIMING_SECONDS = 0.05;

static ColiCases *table;

void case_register(ColiCases *cases) {
  cases->next = table;
  table = cases;
}

// Flushed at once, so that a crash has a name.
static void print_start(int isa) {
  static const char *const formats[] = {"f32", "f16",        "bf16",        "int8",       "int4",
                                        "fp8", "scaled-fp4", "scaled-int8", "scaled-int4"};
  printf("START\t%s\t", trial.cases->kernel);
  const char *name = trial.cases->size_names;
  for (int64_t i = 0; i < trial.cases->size_count; i++) {
    name += strspn(name, "(, ");
    int length = (int)strcspn(name, ", )");
    int64_t size = trial.sizes[i];
    if (length == 6 && strncmp(name, "format", 6) == 0 && size >= 0 && size < COLI_COUNT(formats)) {
      printf(" format=%s", formats[size]);
    } else if (size != 0) {
      printf("%s%.*s=%lld", i ? " " : "", length, name, (long long)size);
    }
    name += length;
  }
  printf("\t%s\n", coli_isa_name(isa));
  fflush(stdout);
}

static void compare(int isa, ColiPool *one, ColiPool *several) {
  Verdict verdict = {0};
  trial_pass(isa, one);
  judge_results(&verdict, isa == coli_isa_count() - 1);
  trial_pass(isa, several);
  judge_threads(&verdict, SEVERAL_THREADS);
  printf("COMPARED\t%.3g\t%.3g\t%s\n", verdict.error, trial.tolerance, verdict.problem);
}

// The best of several calls, since whatever else the machine does only adds time.
static void bench(int isa, ColiPool *pool) {
  trial_pass(isa, pool);
  double best = INFINITY, end = coli_os_seconds() + TIMING_SECONDS;
  for (int timings = 0; timings < LEAST_TIMINGS || coli_os_seconds() < end; timings++) {
    trial_pass(isa, pool);
    best = fmin(best, fmax(trial.seconds, 1e-9));
  }
  int64_t bytes = trial.bytes;
  for (int i = 0; trial.bytes == 0 && i < trial.buffer_count; i++)
    bytes += trial.buffers[i].kind == BUFFER_SCRATCH ? 0 : trial.buffers[i].bytes;
  printf("TIMED\t%.6g\t%lld\t%lld\n", best, (long long)bytes, (long long)trial.macs);
}

static void run_rows(const ColiCases *cases, bool timed, int only_isa, ColiPool *one, ColiPool *several) {
  int portable = coli_isa_count() - 1;
  for (int64_t row = 0; row < cases->row_count; row++) {
    trial_begin(cases, row);
    for (int isa = portable; trial.timed == timed && isa >= 0; isa--) {
      if (!coli_isa_supported(isa) || (only_isa >= 0 && isa != only_isa && isa != portable)) continue;
      print_start(isa);
      if (timed) {
        bench(isa, one);
      } else {
        compare(isa, one, several);
      }
    }
    trial_end();
  }
}

static int run(int count, char **words) {
  const char *command = count > 1 ? words[1] : "", *forced = getenv("COLI_ISA");
  if (strcmp(command, "list") == 0) {
    for (const ColiCases *cases = table; cases; cases = cases->next)
      printf("KERNEL\t%s\t%s\n", cases->kernel, cases->file);
    return 0;
  }
  bool timed = strcmp(command, "bench") == 0;
  if (!timed && strcmp(command, "compare") != 0) {
    fputs("This program is started by `coli kernels`.\n", stderr);
    return 2;
  }
  int only_isa = forced && *forced ? coli_isa_choose(forced, &trial.error) : -1;
  ColiPool *one = coli_pool_start(1, &trial.error), *several = coli_pool_start(SEVERAL_THREADS, &trial.error);
  trial_require(one && several, "Cannot start the threads.");
  for (int word = 2; word < count; word++) {
    for (const ColiCases *cases = table; cases; cases = cases->next) {
      if (strcmp(cases->kernel, words[word]) == 0) run_rows(cases, timed, only_isa, one, several);
    }
  }
  coli_pool_stop(one);
  coli_pool_stop(several);
  return 0;
}

#ifdef _WIN32
int wmain(int count, wchar_t **wide) {
  char **words = coli_os_start(count, wide);
  return words ? run(count, words) : 1;
}
#else
int main(int count, char **words) { return run(count, words); }
#endif
