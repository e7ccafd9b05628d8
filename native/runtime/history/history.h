// How often each expert was routed to, kept between runs, and the pins that follow from it. It changes where experts
// lie and never a result, so what goes wrong with it is said once on stderr and stops nothing.
#pragma once

#include "runtime/model/engine.h"

typedef enum { COLI_PIN_NEVER, COLI_PIN_WHEN_KNOWN, COLI_PIN_ALWAYS } ColiPinning;

// All zeros read, write and pin nothing.
typedef struct {
  const char *path;
  const char *spare; // takes the counts that `path` can't, until it can. The history is the sum of the two.
  const char *export_path;
  bool read_only;
  double decay;    // a factor on the counts at the end of each turn; 0 for none
  double interval; // seconds between saves within a turn; 0 for the default
  ColiPinning pinning;
  const char *pin_path; // counts to pin by, instead of the history's
  int64_t pin_bytes;    // 0 for a quarter of the cache
  int64_t repin;        // tokens after which the pins are chosen again; 0 for never
} ColiHistoryOptions;

typedef struct ColiHistory ColiHistory;

// Gives an inspected engine's store the counts, since they decide where experts go. Then loads the engine, and the
// pins.
ColiHistory *coli_history_open(ColiEngine *engine, const ColiOptions *loading, const ColiHistoryOptions *options,
                               ColiError *error);
// Only gives it the counts.
bool coli_history_read(ColiEngine *engine, const ColiHistoryOptions *options, ColiError *error);
// Saves once more. It fails only if the export does.
void coli_history_close(ColiHistory *history, ColiError *error);

// These two run between passes, and answer whether they have rewritten the store's counts.
bool coli_history_end_turn(ColiHistory *history);
// Saves now and then, so that a long turn which is killed loses little.
bool coli_history_keep_up(ColiHistory *history);
// Chooses the pins again, if that is due now that so many tokens have been made in all. Answers whether it was.
bool coli_history_repin(ColiHistory *history, int64_t tokens);
