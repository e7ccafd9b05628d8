// The twin of a mixture of experts. The host records it without knowing the routes, and counts them after the pass.
#include "runtime/vulkan/whole/recorder.h"
// The twins' declarations.
#include "kernels/expert/mixture.h"
#include "kernels/expert/picks.h"
#include "runtime/vulkan/backend.h"
#include "runtime/vulkan/products.h"

extern const ColiShader coli_shader_whole_sort, coli_shader_whole_combine;

_Static_assert(sizeof(ColiJob) == 12, "sort.comp writes jobs of this size");

static ColiAddress address_of(ColiWhole *whole, const float *vector) {
  ColiPlace place = vector ? coli_place_for(whole, vector) : (ColiPlace){0};
  return place.region ? coli_region_address(place.region) + (uint64_t)place.offset : 0;
}

static ColiDeviceExpert describe(ColiWhole *whole, const ColiPicks *layer, int64_t expert) {
  const ColiMatrix *parts = coli_vulkan_expert(whole->engine->vulkan, layer->experts, expert)->parts;
  ColiBiases biases = coli_expert_biases(layer, expert, parts[COLI_GATE].rows);
  return (ColiDeviceExpert){parts[COLI_GATE].address,
                            parts[COLI_UP].address,
                            parts[COLI_DOWN].address,
                            {address_of(whole, biases.gate),
                             address_of(whole, biases.up ? biases.up + biases.up_first : NULL),
                             address_of(whole, biases.down)}};
}

// Only the layer's call says where its biases are, so its table is made at the first one.
static ColiAddress table_of(ColiWhole *whole, const ColiPicks *layer) {
  int64_t number = 0, count = coli_experts_count(layer->experts);
  while (whole->engine->experts.layers.items[number] != layer->experts) number++;
  const ColiRegion *region = coli_own_place(whole, COLI_FIRST_TABLE + number).region;
  if (!whole->has_table[number]) {
    ColiDeviceExpert table[count];
    for (int64_t expert = 0; expert < count; expert++) table[expert] = describe(whole, layer, expert);
    whole->has_table[number] =
        coli_ok(whole->run.error) &&
        coli_gpu_upload(whole->gpu, region->buffer, region->offset, table, (int64_t)sizeof table, whole->run.error);
  }
  return coli_region_address(region);
}

// With few picks, sorting them would add more empty jobs than it saves.
static void make_jobs(ColiWhole *whole, ColiJobList *list, const ColiRoute *routes, int32_t *order, int64_t experts) {
  int64_t rows = whole->run.rows, picks = rows * list->top_k;
  bool sorts = picks > experts;
  list->job_tokens = coli_job_tokens(sorts ? rows : 1, list->top_k, experts);
  list->count = sorts ? picks / list->job_tokens + experts : picks;
  ColiSortPush push = {.jobs = coli_uses(whole, coli_own_place(whole, COLI_JOBS).region, true),
                       .sorted = coli_writes(whole, order),
                       .routes = coli_reads(whole, routes),
                       .picks = picks,
                       .job_tokens = sorts ? list->job_tokens : 0};
  coli_record_groups(whole, &coli_shader_whole_sort, 0, &push, sizeof push,
                     sorts ? experts : coli_ceil_div(picks, COLI_WHOLE_THREADS));
}

// The store's visit, after the fact: it keeps the usage history and the counters.
static void count_routes(const ColiDelivery *delivery, const void *data) {
  ColiExperts *layer = delivery->to;
  const uint32_t *chosen = data;
  int64_t picks = delivery->bytes / (int64_t)sizeof *chosen, experts = coli_experts_count(layer);
  int32_t starts[COLI_WHOLE_MOST_EXPERTS + 1];
  memset(starts, 0, (size_t)(experts + 1) * sizeof *starts);
  for (int64_t pick = 0; pick < picks; pick++) {
    if (chosen[pick] < experts) starts[chosen[pick] + 1]++;
  }
  for (int64_t expert = 0; expert < experts; expert++) starts[expert + 1] += starts[expert];
  coli_experts_store(layer)->stats.picks += picks;
  coli_experts_request(layer, starts, delivery->rows);
}

void coli_biased_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes,
                         int64_t top_k, int64_t width, ColiActivation activation, ColiMixtureScratch scratch,
                         ColiRouter router, ColiBiases biases) {
  (void)router; // for look-ahead, and nothing is left to read
  ColiWhole *whole = coli_whole_of(run);
  if (run->rows == 0) return;
  const ColiMatrix *parts = coli_vulkan_expert(whole->engine->vulkan, experts, 0)->parts;
  coli_expect_work(whole, run->rows * top_k * 3 * parts[COLI_GATE].rows * width);
  ColiJobList list = {.experts = table_of(whole, &(ColiPicks){.experts = experts, .width = width, .biases = biases}),
                      .top_k = top_k};
  make_jobs(whole, &list, routes, scratch.order, coli_experts_count(experts));

  list.jobs = coli_uses(whole, coli_own_place(whole, COLI_JOBS).region, false);
  list.picks = coli_reads(whole, scratch.order);
  ColiGatedProduct product = {.out = coli_writes(whole, scratch.results),
                              .in = coli_reads(whole, in),
                              .inner = coli_writes(whole, scratch.inner),
                              .gate = &parts[COLI_GATE],
                              .up = &parts[COLI_UP],
                              .down = &parts[COLI_DOWN],
                              .activation = activation,
                              .bias_step = biases.step};
  coli_settle_uses(whole);
  coli_record_experts(whole->stream, &product, &list);

  ColiAddress chosen = coli_await(
      whole, (ColiDelivery){count_routes, experts, run->rows * top_k * (int64_t)sizeof(int32_t), run->rows, 0});
  ColiCombinePush push = {.outputs = coli_writes(whole, out),
                          .results = coli_reads(whole, scratch.results),
                          .routes = coli_reads(whole, routes),
                          .chosen = chosen,
                          .rows = run->rows,
                          .width = width,
                          .top_k = top_k};
  coli_record_threads(whole, &coli_shader_whole_combine, 0, &push, sizeof push, run->rows * width);
}

void coli_mixture(ColiRun *run, float *out, const float *in, ColiExperts *experts, ColiRoute *routes, int64_t top_k,
                  int64_t width, ColiActivation activation, ColiMixtureScratch scratch, ColiRouter router) {
  coli_biased_mixture(run, out, in, experts, routes, top_k, width, activation, scratch, router, (ColiBiases){0});
}
