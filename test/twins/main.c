// Holds the twins of the kernels named on the command line to the portable ones, on the kernel table's own rows.
// Prints a line of JSON for each row.
#include "runtime/vulkan/whole/recorder.h"
// The runner's.
#include <stdlib.h>

#include "cases/trial.h"
#include "on-device.h"
#include "runtime/storage/expert_layer.h"
#include "runtime/vulkan/adapters.h"
#include "runtime/vulkan/backend.h"
#undef case_matrix

enum { MOST_MATRICES = 1024, OWN_BYTES = 1 << 20 };

static ColiCases *table;
static ColiGpu *gpu;
static ColiGpuStream *stream;
static bool is_on_device;
static int64_t chunk;

static ColiWhole whole;
static ColiEngine engine;
static ColiSpan spans[MAX_SPANS];
static void *states[MAX_SPANS][MAX_STATES];
static ColiGpuBuffer matrices[MOST_MATRICES];
static int matrix_count;
static bool has_table;

void case_register(ColiCases *cases) {
  cases->next = table;
  table = cases;
}

static void upload(ColiMatrix *matrix) {
  trial_require(matrix_count < MOST_MATRICES, "A row has too many matrices.");
  ColiGpuBuffer *buffer = &matrices[matrix_count++];
  int64_t bytes = coli_matrix_bytes(matrix);
  trial_require(coli_gpu_allocate(gpu, buffer, COLI_GPU_LOCAL, bytes + 16, "a matrix", &trial.error) &&
                    coli_gpu_upload(gpu, buffer, 0, matrix->data, bytes, &trial.error),
                "Cannot upload a matrix.");
  matrix->address = buffer->address;
}

const ColiMatrix *twin_matrix(ColiFormat format, int64_t rows, int64_t columns) {
  ColiMatrix *matrix = (ColiMatrix *)case_matrix(format, rows, columns);
  if (is_on_device) upload(matrix);
  return matrix;
}

// In place of the back end's.
const ColiExpert *coli_vulkan_expert(const ColiVulkan *vulkan, const ColiExperts *layer, int64_t expert) {
  (void)vulkan;
  ColiExpert *weights = &layer->entries[expert].slot->weights;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++) upload(&weights->parts[part]);
  return weights;
}

static ColiRegion *mirror_of(const void *data) { return coli_regions_find(&whole.mirrors, data); }

// The portable pass has made all the row's buffers by now. Each gets a mirror, with the bytes that guard its end.
void twin_begin(void) {
  trial.run.exact = true; // a GPU never rounds activations to int8
  case_start_clock();
  if (!is_on_device) return;
  engine = (ColiEngine){.context = trial.spans[0].position + trial.run.rows, .chunk = chunk};
  whole = (ColiWhole){.run = trial.run, .engine = &engine, .gpu = gpu, .stream = stream, .has_table = &has_table};
  has_table = false;
  for (Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++) {
    coli_regions_add(&whole.mirrors, buffer->data, buffer->bytes + GUARD_BYTES, &trial.error);
    if (buffer->close && buffer->bytes == sizeof engine.experts) engine.experts = *(ColiExpertStore *)buffer->data;
  }
  for (int i = 0; i <= COLI_FIRST_TABLE; i++) coli_regions_add(&whole.own, NULL, OWN_BYTES, &trial.error);
  trial_require(coli_regions_place(&whole.mirrors, gpu, "a row", &trial.error) &&
                    coli_regions_place(&whole.own, gpu, "a row", &trial.error),
                "Cannot place a row's buffers.");
  coli_regions_sort(&whole.mirrors);
  for (int64_t span = 0; span < trial.run.span_count; span++) {
    spans[span] = trial.run.spans[span];
    spans[span].state = states[span];
  }
  whole.run.spans = spans;
  coli_begin_recording(&whole);
  for (Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++)
    coli_send(&whole, coli_place_for(&whole, buffer->data), buffer->data, buffer->bytes + GUARD_BYTES);
  coli_flush(&whole);
  // A row may ask for its state among the call's arguments, so these are the portable pass's, which are the same.
  for (int64_t span = 0; span < trial.run.span_count; span++) {
    for (int i = 0; i < MAX_STATES; i++) states[span][i] = mirror_of(trial.states[span][i]);
  }
}

ColiRun *twin_run(void) { return is_on_device ? &whole.run : &trial.run; }

void twin_end(void) {
  case_stop_clock();
  if (!is_on_device) return;
  coli_stream_barrier(stream); // the recorder doesn't know that states have mirrors here
  for (Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++) {
    if (buffer->kind == BUFFER_SCRATCH || buffer->data == (char *)trial.run.hidden) continue;
    coli_fetch(&whole, coli_place_for(&whole, buffer->data),
               (ColiDelivery){.to = buffer->data, .bytes = buffer->bytes + GUARD_BYTES});
  }
  trial_require(coli_end_recording(&whole), "The twin's commands failed.");
  while (matrix_count > 0) coli_gpu_free(gpu, &matrices[--matrix_count]);
  coli_gpu_free(gpu, &whole.mail);
  coli_gpu_free(gpu, &whole.parts);
  coli_regions_free(&whole.own, gpu);
  coli_regions_free(&whole.mirrors, gpu);
  free(whole.deliveries.items);
}

// 0 if the kernel's rows have no such size.
static int64_t size_named(const char *wanted) {
  const char *name = trial.cases->size_names;
  for (int64_t i = 0; i < trial.cases->size_count; i++, name += strcspn(name, ", )")) {
    name += strspn(name, "(, ");
    if (strcspn(name, ", )") == strlen(wanted) && strncmp(name, wanted, strlen(wanted)) == 0) return trial.sizes[i];
  }
  return 0;
}

// What a router leaves in its routed experts' scores is unspecified, and nothing reads it.
static void forget_routed_scores(void) {
  int64_t experts = size_named("experts"), width = experts + size_named("shared");
  for (Buffer *buffer = trial.buffers; buffer < trial.buffers + trial.buffer_count; buffer++) {
    for (int64_t row = 0; buffer->kind == BUFFER_FLOATS && row < trial.run.rows; row++)
      memset(buffer->data + row * width * 4, 0, (size_t)experts * 4);
  }
}

static void run_pass(int isa, int64_t rows_of_a_chunk, ColiPool *pool) {
  is_on_device = isa == ON_DEVICE;
  chunk = rows_of_a_chunk;
  trial_pass(isa, pool);
  if (strncmp(trial.cases->kernel, "coli_route_", 11) == 0) forget_routed_scores();
}

static void compare_row(ColiPool *pool) {
  Verdict verdict = {0};
  run_pass(PORTABLE, 0, pool);
  judge_results(&verdict, true);
  run_pass(ON_DEVICE, trial.sizes[0], pool);
  judge_results(&verdict, false);
  // With room for one row's sums, attention goes in many waves. That may change no bit, as threads may not on a CPU.
  run_pass(ON_DEVICE, 1, pool);
  judge_threads(&verdict, 2);
  printf("{\"kernel\":\"%s\",\"sizes\":[", trial.cases->kernel);
  for (int64_t i = 0; i < trial.cases->size_count; i++) printf("%s%lld", i ? "," : "", (long long)trial.sizes[i]);
  printf("],\"error\":%.3g,\"problem\":\"%s\"}\n", verdict.error, verdict.problem);
}

// Codegen keeps a family that routes by a table off this path. Each format of experts would take pipelines of its own,
// and the matrix shaders have their own test.
static bool is_wanted(void) {
  return !trial.timed && !size_named("by_table") &&
         !(size_named("inner") && size_named("format") > COLI_F32 && size_named("format") != COLI_BF16);
}

int main(int count, char **words) {
  ColiAdapters adapters = {0};
  const ColiAdapter *adapter =
      coli_adapters_open(&adapters, &trial.error) ? coli_adapters_choose(&adapters, -1, &trial.error) : NULL;
  ColiPool *pool = coli_pool_start(1, &trial.error);
  trial_require(adapter && (gpu = coli_gpu_open(&adapters, adapter, &trial.error)) &&
                    (stream = coli_stream_open(gpu, &trial.error)),
                "Cannot open a device.");
  for (int word = 1; word < count; word++) {
    for (const ColiCases *cases = table; cases; cases = cases->next) {
      for (int64_t row = 0; strcmp(cases->kernel, words[word]) == 0 && row < cases->row_count; row++) {
        trial_begin(cases, row);
        if (is_wanted()) compare_row(pool);
        trial_end();
      }
    }
  }
  coli_pool_stop(pool);
  coli_stream_close(stream);
  coli_gpu_close(gpu);
  coli_adapters_close(&adapters);
  return 0;
}
