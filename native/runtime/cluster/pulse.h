// Ends a rank whose peer is lost, and says which that was. MPI itself notices neither a machine that freezes nor a
// cable that is pulled, so rank 0 and each other rank send one another beats, from a thread that does nothing else.
// A rank that is only slow, as one that loads or waits for its drive is, is therefore never given up.
#pragma once

#include "runtime/base/error.h"

// Before MPI starts. A peer will be given up after so many seconds without a beat; 0 is the default. Until the pulse
// starts, there is only a limit of several times that on the wait for all ranks.
void coli_pulse_prepare(double timeout_seconds);
bool coli_pulse_start(ColiError *error);
// Every rank calls it, at about the same time.
void coli_pulse_stop(void);

// Prints RANK_LOST, and ends the process. `what` continues "Rank 2 on HOST".
_Noreturn void coli_pulse_lose(int rank, const char *what);
// Does so unless an MPI call that concerns the rank has succeeded.
void coli_pulse_check(int rank, int result);
