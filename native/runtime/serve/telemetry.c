#include "runtime/serve/telemetry.h"

#include <stdlib.h>

#include "runtime/storage/delegate.h"
#include "runtime/vulkan/backend.h"

enum { TIER_DISK, TIER_RAM, TIER_VRAM };
enum { MAX_HEAT = 63 };

static ColiExperts *row_of(const ColiTelemetry *telemetry, int64_t row) {
  return telemetry->engine->experts.layers.items[row];
}

static int64_t cells_of(const ColiTelemetry *telemetry) { return telemetry->rows * telemetry->columns; }

// A bar separates HWINFO's two names.
static void clean_name(char *name) {
  for (char *c = name; *c; c++) *c = *c == '|' || (unsigned char)*c < ' ' ? ' ' : *c;
}

bool coli_telemetry_open(ColiTelemetry *telemetry, const ColiEngine *engine, FILE *output, ColiError *error) {
  *telemetry = (ColiTelemetry){
      .engine = engine, .output = output, .processor = coli_os_processor(), .rows = engine->experts.layers.count};
  clean_name(telemetry->processor.name);
  for (int64_t row = 0; row < telemetry->rows; row++)
    telemetry->columns = coli_max(telemetry->columns, coli_experts_count(row_of(telemetry, row)));
  telemetry->usage = coli_allocate(cells_of(telemetry), sizeof *telemetry->usage, error);
  telemetry->hits = coli_allocate(coli_ceil_div(cells_of(telemetry), 8), 1, error);
  if (coli_ok(error)) coli_telemetry_resync(telemetry);
  return coli_ok(error);
}

void coli_telemetry_close(ColiTelemetry *telemetry) {
  free(telemetry->usage);
  free(telemetry->hits);
}

void coli_telemetry_resync(ColiTelemetry *telemetry) {
  for (int64_t row = 0; row < telemetry->rows; row++) {
    ColiExperts *layer = row_of(telemetry, row);
    memcpy(telemetry->usage + row * telemetry->columns, coli_experts_usage(layer),
           (size_t)coli_experts_count(layer) * sizeof *telemetry->usage);
  }
}

static void put_hex(FILE *output, int64_t value, int digits) {
  while (digits-- > 0) putc("0123456789abcdef"[value >> 4 * digits & 15], output);
}

void coli_telemetry_pass(ColiTelemetry *telemetry, bool send) {
  // Colibrì's four digits can't number more experts, and six number all that the limits allow.
  int digits = cells_of(telemetry) <= 1 << 16 ? 4 : 6;
  bool begun = false;
  for (int64_t row = 0; row < telemetry->rows; row++) {
    ColiExperts *layer = row_of(telemetry, row);
    const uint64_t *usage = coli_experts_usage(layer);
    int64_t cell = row * telemetry->columns;
    for (const uint64_t *end = usage + coli_experts_count(layer); usage < end; usage++, cell++) {
      if (*usage == telemetry->usage[cell]) continue;
      telemetry->usage[cell] = *usage;
      telemetry->hits[cell / 8] |= (uint8_t)(1 << cell % 8);
      if (!send) continue;
      if (!begun) fputs("HITL ", telemetry->output);
      begun = true;
      put_hex(telemetry->output, cell, digits);
    }
  }
  if (!begun) return;
  putc('\n', telemetry->output);
  fflush(telemetry->output);
}

// Another rank's expert is in RAM or on disk, as this one's are. A GPU's stays delegated.
static ColiTier tier_of(const ColiTelemetry *telemetry, int64_t row, int64_t expert) {
  const ColiDelegate *delegate = telemetry->engine->experts.delegate;
  ColiTier tier = coli_expert_tier(row_of(telemetry, row), expert);
  return tier == COLI_DELEGATED && delegate->tier ? delegate->tier(delegate, row, expert) : tier;
}

typedef struct {
  long long experts[3], bytes[3]; // by level
  long long pinned;
} Tiers;

// As the protocol numbers them.
static int level_of(ColiTier tier) {
  return tier == COLI_ON_DISK ? TIER_DISK : tier == COLI_DELEGATED ? TIER_VRAM : TIER_RAM;
}

static Tiers tiers_of(const ColiTelemetry *telemetry) {
  Tiers tiers = {0};
  for (int64_t row = 0; row < telemetry->rows; row++) {
    const ColiExperts *layer = row_of(telemetry, row);
    for (int64_t expert = 0; expert < coli_experts_count(layer); expert++) {
      ColiTier tier = tier_of(telemetry, row, expert);
      tiers.experts[level_of(tier)]++;
      tiers.pinned += tier == COLI_PINNED;
      tiers.bytes[level_of(tier)] += coli_expert_bytes(layer);
    }
  }
  return tiers;
}

static int64_t map_entry(const ColiTelemetry *telemetry, int64_t row, int64_t expert) {
  ColiExperts *layer = row_of(telemetry, row);
  if (expert >= coli_experts_count(layer)) return 0;
  uint64_t count = coli_experts_usage(layer)[expert];
  int64_t heat = count ? coli_min(64 - __builtin_clzll(count), MAX_HEAT) : 0;
  return level_of(tier_of(telemetry, row, expert)) << 6 | heat;
}

static void start_map(const ColiTelemetry *telemetry, const char *verb) {
  fprintf(telemetry->output, "%s %lld %lld ", verb, (long long)telemetry->rows, (long long)telemetry->columns);
}

static void send_placement(const ColiTelemetry *telemetry, Tiers tiers) {
  FILE *output = telemetry->output;
  ColiRam ram = coli_os_ram();
  ColiVulkanHardware gpus = coli_vulkan_hardware(telemetry->engine->vulkan);
  clean_name(gpus.name);
  fprintf(output, "HWINFO %d %.1f %.1f %d %.1f %s|%s\n", telemetry->processor.logical_cores, (double)ram.total / 1e9,
          (double)ram.available / 1e9, gpus.devices, (double)gpus.bytes / 1e9, telemetry->processor.name, gpus.name);
  fprintf(output, "TIERS %lld %lld %lld %.2f %.2f\n", tiers.experts[TIER_VRAM], tiers.experts[TIER_RAM],
          tiers.experts[TIER_DISK], (double)tiers.bytes[TIER_VRAM] / 1e9, (double)tiers.bytes[TIER_RAM] / 1e9);
  if (telemetry->rows == 0) return;
  start_map(telemetry, "EMAP");
  for (int64_t cell = 0; cell < cells_of(telemetry); cell++)
    put_hex(output, map_entry(telemetry, cell / telemetry->columns, cell % telemetry->columns), 2);
  putc('\n', output);
}

void coli_telemetry_greet(const ColiTelemetry *telemetry) {
  fprintf(telemetry->output, "STAT 0 0.0 0.0 %.2f 0 0\n", (double)coli_os_peak_rss() / 1e9);
  send_placement(telemetry, tiers_of(telemetry));
  fflush(telemetry->output);
}

static void send_hits(ColiTelemetry *telemetry) {
  if (telemetry->rows == 0) return;
  start_map(telemetry, "HITS");
  for (int64_t i = 0; i < coli_ceil_div(cells_of(telemetry), 8); i++) {
    put_hex(telemetry->output, telemetry->hits[i], 2);
    telemetry->hits[i] = 0;
  }
  putc('\n', telemetry->output);
}

// Colibrì's phases, in which the embedding joins the mixers that follow it, and sampling the head.
typedef struct {
  double wall, wait, matmul, attention, head;
} Times;

static Times times_of(const ColiReading *span) {
  const double *seconds = span->meter.seconds;
  Times times = {.wait = seconds[COLI_PHASE_EXPERT_WAIT],
                 .matmul = seconds[COLI_PHASE_FEED_FORWARD],
                 .attention = seconds[COLI_PHASE_EMBEDDING] + seconds[COLI_PHASE_MIXER],
                 .head = seconds[COLI_PHASE_HEAD] + seconds[COLI_PHASE_SAMPLING]};
  times.wall = span->meter.lap_clock - seconds[COLI_PHASE_IDLE];
  return times;
}

static void send_profile(FILE *output, const ColiTurn *turn, const ColiReading *span) {
  Times times = times_of(span);
  fprintf(output, "PROF %.6f %lld %lld %.6f %.6f %.6f %.6f %.6f %lld\n", times.wall, (long long)turn->prompt_tokens,
          (long long)turn->emitted, span->disk_seconds, times.wait, times.matmul, times.attention, times.head,
          (long long)span->meter.passes);
}

static double per(double amount, double total) { return total > 0 ? amount / total : 0; }

static void put_count(FILE *output, const char *group, const char *key, int64_t count) {
  fprintf(output, " %s%s=%lld", group, key, (long long)count);
}

static void put_real(FILE *output, const char *group, const char *key, double value) {
  fprintf(output, " %s%s=%.9f", group, key, value);
}

static void put_span(FILE *output, const char *group, ColiReading span) {
  Times times = times_of(&span);
  put_real(output, group, "wall_s", times.wall);
  put_real(output, group, "expert_wait_s", times.wait);
  put_real(output, group, "expert_matmul_s", times.matmul);
  put_real(output, group, "attention_s", times.attention);
  put_real(output, group, "lm_head_s", times.head);
  put_real(output, group, "other_s", span.meter.seconds[COLI_PHASE_OTHER]);
  put_real(output, group, "embedding_s", span.meter.seconds[COLI_PHASE_EMBEDDING]);
  put_real(output, group, "sampling_s", span.meter.seconds[COLI_PHASE_SAMPLING]);
  put_real(output, group, "expert_disk_s", span.disk_seconds);
  put_count(output, group, "bytes_read", span.bytes_read);
  put_count(output, group, "expert_hits", span.hits);
  put_count(output, group, "expert_misses", span.misses);
  put_count(output, group, "forwards", span.meter.passes);
}

static void put_totals(FILE *output, const ColiEngine *engine) {
  const ColiStoreStats *stats = &engine->experts.stats;
  put_count(output, "", "expert_hits", stats->hits + coli_gpu_hits(engine));
  put_count(output, "", "expert_misses", stats->misses);
  fprintf(output, " backend=%s", engine->vulkan ? "vulkan" : "cpu");
  put_count(output, "", "gpu_expert_hits", coli_gpu_hits(engine));
  put_count(output, "", "gpu_whole_token", engine->whole != NULL);
  put_count(output, "", "bytes_read", engine->catalog.bytes_read);
  put_count(output, "", "bytes_read_direct", engine->catalog.bytes_read_direct);
  fputs(coli_drives_text(&engine->catalog.drives).text, output);
  put_count(output, "pilot_", "predicted", stats->predicted);
  put_count(output, "pilot_", "foreseen", stats->foreseen);
  put_count(output, "pilot_", "prefetched", stats->prefetched);
  put_count(output, "pilot_", "used", stats->used);
  put_count(output, "", "picks", stats->picks);
  put_count(output, "", "trimmed", stats->trimmed);
  put_real(output, "", "trimmed_weight", per(stats->trimmed_weight, stats->weight));
}

static void put_link(FILE *output, const char *group, ColiReading span) {
  put_count(output, group, "cluster_bytes", span.link_bytes);
  put_count(output, group, "cluster_round_trips", span.link_round_trips);
}

static void put_cluster(FILE *output, const ColiEngine *engine, const ColiTurn *turn) {
  const ColiDelegate *delegate = engine->experts.delegate;
  if (!delegate || !delegate->describe) return;
  delegate->describe(delegate, output);
  put_link(output, "", coli_reading(engine));
  put_link(output, "prefill.", coli_reading_since(turn->at_prefilled, &turn->at_start));
  put_link(output, "decode.", coli_reading_since(turn->at_end, &turn->at_prefilled));
}

void coli_telemetry_done(ColiTelemetry *telemetry, const ColiTurn *turn) {
  FILE *output = telemetry->output;
  ColiReading whole = coli_reading_since(turn->at_end, &turn->at_start);
  ColiDelegate *delegate = telemetry->engine->experts.delegate;
  if (delegate && delegate->survey) delegate->survey(delegate);
  Tiers tiers = tiers_of(telemetry);
  send_placement(telemetry, tiers);
  send_hits(telemetry);
  send_profile(output, turn, &whole);

  double prefill_rate = per((double)(turn->prompt_tokens - turn->reused_tokens), turn->prefilled - turn->started);
  double decode_rate = per((double)(turn->emitted - turn->first_emitted), turn->last_emitted - turn->prefilled);
  int64_t rss = coli_os_peak_rss();
  fprintf(output, "DONE %s STAT %lld %.3f %.1f %.2f %lld %d reused=%lld prefill_tps=%.3f", turn->request.id,
          (long long)turn->emitted, decode_rate, per(100.0 * (double)whole.hits, (double)(whole.hits + whole.misses)),
          (double)rss / 1e9, (long long)turn->prompt_tokens, turn->length_limited, (long long)turn->reused_tokens,
          prefill_rate);
  put_count(output, "", "peak_rss_bytes", rss);
  put_count(output, "", "draft_proposed", turn->proposed);
  put_count(output, "", "draft_accepted", turn->accepted);
  put_count(output, "", "pinned", tiers.pinned);
  put_totals(output, telemetry->engine);
  put_cluster(output, telemetry->engine, turn);
  put_span(output, "prefill.", coli_reading_since(turn->at_prefilled, &turn->at_start));
  put_span(output, "decode.", coli_reading_since(turn->at_end, &turn->at_prefilled));
  putc('\n', output);
  fflush(output);
}
