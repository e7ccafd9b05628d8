// Where an engine's time goes. A lap reads the clock once, and gives the time since the last lap to one phase.
#pragma once

#include "runtime/base/util.h"

typedef enum {
  COLI_PHASE_EMBEDDING, // and the lookups before a mixer
  COLI_PHASE_MIXER,
  COLI_PHASE_FEED_FORWARD,
  COLI_PHASE_EXPERT_WAIT,
  COLI_PHASE_HEAD,
  COLI_PHASE_SAMPLING, // and sending the token
  COLI_PHASE_OTHER,    // between those
  COLI_PHASE_IDLE,     // with nothing to do until the next frame
  COLI_PHASES
} ColiPhase;

typedef struct {
  double seconds[COLI_PHASES];
  int64_t passes;
  const double *waited; // the expert store's total, whose growth is taken out of a lap
  double lap_clock, lap_waited;
} ColiMeter;

ColiMeter coli_meter_start(const double *waited);
void coli_meter_lap(ColiMeter *meter, ColiPhase phase);
// A lap that the phases share by those weights, as a GPU timed them. With none, it is OTHER.
void coli_meter_share(ColiMeter *meter, const double weights[COLI_PHASES]);
// The phase, and the lap, that end at a trace point of a forward pass.
ColiPhase coli_phase_before(const char *point);
void coli_meter_reach(ColiMeter *meter, const char *point);
