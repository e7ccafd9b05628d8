#include "runtime/storage/readers.h"

#include <stdlib.h>

struct ColiReaders {
  ColiLoader loader;
  int64_t guess_depth; // pieces being read, below which a guess may begin
  ColiMonitor work;    // guards the loads and all down to `busy_seconds`
  ColiLoad *queue;     // those with pieces left to take, oldest first
  bool stopping;
  int64_t reading;
  double busy_since, busy_seconds;
  ColiMonitor progress; // apart, so that an ended load doesn't wake idle readers
  _Atomic int64_t ended;
  int64_t count;
  ColiThread threads[];
};

static void unqueue(ColiReaders *readers, const ColiLoad *load) {
  ColiLoad **link = &readers->queue;
  while (*link != load) link = &(*link)->next;
  *link = load->next;
}

// A guess only tops up a drive that is running out of work, so a wrong one delays little.
static ColiLoad *most_pressing(const ColiReaders *readers) {
  for (ColiLoad *load = readers->queue; load; load = load->next) {
    if (load->urgent) return load;
  }
  return readers->reading < readers->guess_depth ? readers->queue : NULL;
}

static bool read_piece(const ColiLoader *loader, const ColiLoad *load, int64_t piece) {
  int part = 0;
  while (piece >= load->pieces[part]) piece -= load->pieces[part++];
  ColiError error;
  error.kind = COLI_OK;
  return coli_source_stream(loader, &load->sources[part], load->rooms[part], piece, &error);
}

static void announce_end(ColiReaders *readers, ColiLoad *load) {
  load->done = true;
  coli_monitor_enter(&readers->progress);
  readers->ended++;
  coli_monitor_leave(&readers->progress);
  coli_monitor_notify(&readers->progress);
}

static void *read_pieces(void *argument) {
  ColiReaders *readers = argument;
  coli_monitor_enter(&readers->work);
  while (!readers->stopping) {
    ColiLoad *load = most_pressing(readers);
    if (!load) {
      coli_monitor_wait(&readers->work);
      continue;
    }
    int64_t piece = load->taken++;
    if (load->taken == load->total) unqueue(readers, load);
    load->running++;
    if (readers->reading++ == 0) readers->busy_since = coli_os_seconds();
    coli_monitor_leave(&readers->work);
    bool ok = read_piece(&readers->loader, load, piece);
    coli_monitor_enter(&readers->work);
    if (--readers->reading == 0) readers->busy_seconds += coli_os_seconds() - readers->busy_since;
    load->whole &= ok;
    if (--load->running == 0 && load->taken == load->total) announce_end(readers, load);
  }
  coli_monitor_leave(&readers->work);
  return NULL;
}

ColiReaders *coli_readers_start(const ColiLoader *loader, int64_t threads, ColiError *error) {
  ColiReaders *readers = coli_allocate(1, sizeof *readers + (size_t)threads * sizeof(ColiThread), error);
  if (!readers) return NULL;
  readers->guess_depth = coli_ceil_div(threads, 2);
  readers->loader = *loader;
  readers->loader.pool = NULL; // the computing threads are busy
  coli_monitor_init(&readers->work);
  coli_monitor_init(&readers->progress);
  for (; readers->count < threads; readers->count++) {
    if (!coli_thread_start(&readers->threads[readers->count], read_pieces, readers, error)) {
      coli_readers_stop(readers);
      return NULL;
    }
  }
  return readers;
}

void coli_readers_stop(ColiReaders *readers) {
  if (!readers) return;
  coli_monitor_enter(&readers->work);
  readers->stopping = true;
  coli_monitor_leave(&readers->work);
  coli_monitor_notify(&readers->work);
  for (int64_t i = 0; i < readers->count; i++) coli_thread_join(readers->threads[i]);
  coli_monitor_destroy(&readers->work);
  coli_monitor_destroy(&readers->progress);
  free(readers);
}

void coli_readers_submit(ColiReaders *readers, ColiLoad *load) {
  load->done = false;
  load->whole = true;
  load->next = NULL;
  load->total = load->taken = 0;
  for (int part = 0; part < COLI_EXPERT_PARTS; part++)
    load->total += load->pieces[part] = coli_source_pieces(&readers->loader, &load->sources[part]);
  coli_monitor_enter(&readers->work);
  ColiLoad **last = &readers->queue;
  while (*last) last = &(*last)->next;
  *last = load;
  coli_monitor_leave(&readers->work);
  coli_monitor_notify(&readers->work);
}

void coli_readers_hurry(ColiReaders *readers, ColiLoad *load) {
  coli_monitor_enter(&readers->work);
  load->urgent = true;
  coli_monitor_leave(&readers->work);
  coli_monitor_notify(&readers->work);
}

bool coli_readers_cancel(ColiReaders *readers, ColiLoad *load) {
  coli_monitor_enter(&readers->work);
  bool untouched = load->taken == 0;
  if (load->taken < load->total) {
    unqueue(readers, load);
    load->taken = load->total;
    load->whole = false;
    load->done = load->running == 0;
  }
  coli_monitor_leave(&readers->work);
  return untouched;
}

int64_t coli_readers_ended(ColiReaders *readers) { return readers->ended; }

void coli_readers_wait(ColiReaders *readers, int64_t ended) {
  coli_monitor_enter(&readers->progress);
  while (readers->ended == ended) coli_monitor_wait(&readers->progress);
  coli_monitor_leave(&readers->progress);
}

double coli_readers_busy_seconds(ColiReaders *readers) {
  coli_monitor_enter(&readers->work);
  double seconds = readers->busy_seconds + (readers->reading ? coli_os_seconds() - readers->busy_since : 0);
  coli_monitor_leave(&readers->work);
  return seconds;
}
