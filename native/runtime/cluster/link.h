// The ranks of this process's MPI job, and messages between them. No wait here lasts for ever: when a rank is lost,
// the process ends (pulse.h). So nothing but opening can fail.
#pragma once

#include <mpi.h>

#include "runtime/base/memory.h"
#include "runtime/base/os.h"

// All ranks exchange this first. Its layout must stay the same in every version, so that each can refuse the others.
typedef struct {
  char version[64], family[64], host[256], isa[16];
  int64_t revision; // of the messages that follow, since builds between releases share a version
  int64_t free_bytes, total_bytes, cores;
} ColiMember;

typedef struct {
  int rank, count;
  ColiMember *members;
} ColiLink;

extern ColiLink coli_link;

// On failure it is closed again. If the ranks differ in version or family, only rank 0 has the error.
bool coli_link_open(const char *version, double timeout_seconds, ColiError *error);
// Every rank calls it.
void coli_link_close(void);

// Bytes from anywhere in memory, sent or received as one message. It starts zeroed, and can be used again.
typedef struct {
  COLI_ARRAY(MPI_Aint) places;
  COLI_ARRAY(int) lengths;
  int64_t bytes;
  MPI_Request request;
  int peer;
  bool pending, is_short;
} ColiMessage;

void coli_message_add(ColiMessage *message, const void *data, int64_t bytes);
// These two return at once, with the size of what was added. What arrives may be shorter.
int64_t coli_message_send(ColiMessage *message, int rank);
int64_t coli_message_expect(ColiMessage *message, int rank);
// Until its memory is the caller's again. It need not be pending. It spins on a long message, so where that may be
// minutes away, peek first.
void coli_message_await(ColiMessage *message);
void coli_message_free(ColiMessage *message);

// The same for one piece, with the wait.
void coli_link_send(int rank, const void *data, int64_t bytes);
void coli_link_receive(int rank, void *data, int64_t bytes);
// Waits for the rank's next message, and answers its size.
int64_t coli_link_peek(int rank);
