// Reads frames on a thread of its own, so that the engine can look for one between steps without blocking.
#pragma once

#include "runtime/base/os.h"
#include "runtime/serve/codec.h"

// The reader waits while this many are unhandled, which passes back-pressure to the sender.
enum { COLI_INBOX_FRAMES = 32 };

typedef struct {
  FILE *input;
  int64_t max_payload;
  ColiThread reader;
  ColiMonitor monitor;
  ColiFrame frames[COLI_INBOX_FRAMES]; // a ring
  char *rooms;
  int64_t received, handled;
  bool ended;
} ColiInbox;

// A payload of up to `usual_payload` bytes is read without allocating.
bool coli_inbox_open(ColiInbox *inbox, FILE *input, int64_t usual_payload, int64_t max_payload, ColiError *error);
// The oldest frame, or NULL if there is none. With `wait`, NULL means that the input has ended.
const ColiFrame *coli_inbox_peek(ColiInbox *inbox, bool wait);
void coli_inbox_drop(ColiInbox *inbox);
// After the input has ended.
void coli_inbox_close(ColiInbox *inbox);
