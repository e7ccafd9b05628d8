// Threads that load experts while others compute. A load is cut into pieces, so that several readers share it and a
// guess can be dropped half way. One thread at a time calls these functions.
#pragma once

#include "runtime/storage/source.h"

enum { COLI_GATE, COLI_UP, COLI_DOWN, COLI_EXPERT_PARTS };

typedef struct ColiLoad {
  const ColiSource *sources;      // [COLI_EXPERT_PARTS]
  void *rooms[COLI_EXPERT_PARTS]; // as coli_source_place takes them
  bool urgent;                    // it goes ahead of every guess
  atomic_bool done;               // no reader touches it any more
  bool whole;                     // once it is done: every piece has arrived
  // The readers' own:
  struct ColiLoad *next;
  int64_t pieces[COLI_EXPERT_PARTS], total, taken, running;
} ColiLoad;

typedef struct ColiReaders ColiReaders;

ColiReaders *coli_readers_start(const ColiLoader *loader, int64_t threads, ColiError *error);
// Pieces that have not begun are dropped.
void coli_readers_stop(ColiReaders *readers);

// The caller sets `sources`, `rooms` and `urgent`. A load that fails doesn't say why: read it again to find out.
void coli_readers_submit(ColiReaders *readers, ColiLoad *load);
void coli_readers_hurry(ColiReaders *readers, ColiLoad *load);
// Drops the pieces that have not begun. True if none had, so that the load is done and its rooms are untouched.
bool coli_readers_cancel(ColiReaders *readers, ColiLoad *load);

// How many loads the readers have ended. Take it before looking at the loads, then wait for it to change.
int64_t coli_readers_ended(ColiReaders *readers);
void coli_readers_wait(ColiReaders *readers, int64_t ended);
// For which some piece was being read.
double coli_readers_busy_seconds(ColiReaders *readers);
