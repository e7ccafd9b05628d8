// An engine's counters at one moment. What a turn cost is the difference of two readings.
#pragma once

#include "runtime/model/engine.h"

typedef struct {
  ColiMeter meter;
  double disk_seconds;
  int64_t bytes_read, hits, misses, link_bytes, link_round_trips;
} ColiReading;

// Experts that a batch found on a GPU. They are hits like those in RAM.
static inline int64_t coli_gpu_hits(const ColiEngine *engine) {
  return engine->vulkan ? engine->experts.stats.delegated : 0;
}

// As of the meter's last lap.
static inline ColiReading coli_reading(const ColiEngine *engine) {
  const ColiExpertStore *store = &engine->experts;
  return (ColiReading){.meter = engine->meter,
                       .disk_seconds = coli_store_disk_seconds(store),
                       .bytes_read = engine->catalog.bytes_read,
                       .hits = store->stats.hits + coli_gpu_hits(engine),
                       .misses = store->stats.misses,
                       .link_bytes = store->stats.link_bytes,
                       .link_round_trips = store->stats.link_round_trips};
}

static inline ColiReading coli_reading_since(ColiReading now, const ColiReading *then) {
  for (int phase = 0; phase < COLI_PHASES; phase++) now.meter.seconds[phase] -= then->meter.seconds[phase];
  now.meter.lap_clock -= then->meter.lap_clock;
  now.meter.passes -= then->meter.passes;
  now.disk_seconds -= then->disk_seconds;
  now.bytes_read -= then->bytes_read;
  now.hits -= then->hits;
  now.misses -= then->misses;
  now.link_bytes -= then->link_bytes;
  now.link_round_trips -= then->link_round_trips;
  return now;
}
