#include "runtime/serve/inbox.h"

#include <stdlib.h>

#include "runtime/base/memory.h"

static void *read_frames(void *argument) {
  ColiInbox *inbox = argument;
  for (bool more = true; more;) {
    more = coli_frame_read(inbox->input, &inbox->frames[inbox->received % COLI_INBOX_FRAMES], inbox->max_payload);
    coli_monitor_enter(&inbox->monitor);
    inbox->received += more;
    inbox->ended = !more;
    coli_monitor_notify(&inbox->monitor);
    while (inbox->received - inbox->handled == COLI_INBOX_FRAMES) coli_monitor_wait(&inbox->monitor);
    coli_monitor_leave(&inbox->monitor);
  }
  return NULL;
}

bool coli_inbox_open(ColiInbox *inbox, FILE *input, int64_t usual_payload, int64_t max_payload, ColiError *error) {
  inbox->input = input;
  inbox->max_payload = max_payload;
  if (!(inbox->rooms = coli_allocate(COLI_INBOX_FRAMES, (size_t)usual_payload, error))) return false;
  for (int i = 0; i < COLI_INBOX_FRAMES; i++) {
    inbox->frames[i].room = inbox->rooms + i * usual_payload;
    inbox->frames[i].room_bytes = usual_payload;
  }
  coli_monitor_init(&inbox->monitor);
  if (coli_thread_start(&inbox->reader, read_frames, inbox, error)) return true;
  free(inbox->rooms);
  return false;
}

const ColiFrame *coli_inbox_peek(ColiInbox *inbox, bool wait) {
  coli_monitor_enter(&inbox->monitor);
  while (wait && inbox->handled == inbox->received && !inbox->ended) coli_monitor_wait(&inbox->monitor);
  bool any = inbox->handled < inbox->received;
  coli_monitor_leave(&inbox->monitor);
  return any ? &inbox->frames[inbox->handled % COLI_INBOX_FRAMES] : NULL;
}

void coli_inbox_drop(ColiInbox *inbox) {
  coli_frame_clear(&inbox->frames[inbox->handled % COLI_INBOX_FRAMES]);
  coli_monitor_enter(&inbox->monitor);
  inbox->handled++;
  coli_monitor_notify(&inbox->monitor);
  coli_monitor_leave(&inbox->monitor);
}

void coli_inbox_close(ColiInbox *inbox) {
  coli_thread_join(inbox->reader);
  coli_monitor_destroy(&inbox->monitor);
  free(inbox->rooms);
}
