#include "runtime/model/meter.h"

#include "runtime/base/os.h"

ColiMeter coli_meter_start(const double *waited) {
  return (ColiMeter){.waited = waited, .lap_clock = coli_os_seconds(), .lap_waited = *waited};
}

void coli_meter_lap(ColiMeter *meter, ColiPhase phase) {
  double now = coli_os_seconds(), waited = *meter->waited - meter->lap_waited;
  meter->seconds[phase] += now - meter->lap_clock - waited;
  meter->seconds[COLI_PHASE_EXPERT_WAIT] += waited;
  meter->lap_clock = now;
  meter->lap_waited = *meter->waited;
}

void coli_meter_share(ColiMeter *meter, const double weights[COLI_PHASES]) {
  double total = 0, before = meter->seconds[COLI_PHASE_OTHER];
  for (int phase = 0; phase < COLI_PHASES; phase++) total += weights[phase];
  coli_meter_lap(meter, COLI_PHASE_OTHER);
  if (total == 0) return;
  double lap = meter->seconds[COLI_PHASE_OTHER] - before;
  meter->seconds[COLI_PHASE_OTHER] = before;
  for (int phase = 0; phase < COLI_PHASES; phase++) meter->seconds[phase] += lap * weights[phase] / total;
}

ColiPhase coli_phase_before(const char *point) {
  return strcmp(point, "mixer") == 0         ? COLI_PHASE_MIXER
         : strcmp(point, "feedForward") == 0 ? COLI_PHASE_FEED_FORWARD
         : strcmp(point, "final") == 0       ? COLI_PHASE_HEAD
                                             : COLI_PHASE_EMBEDDING;
}

void coli_meter_reach(ColiMeter *meter, const char *point) { coli_meter_lap(meter, coli_phase_before(point)); }
