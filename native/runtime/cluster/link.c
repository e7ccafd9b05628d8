#include "runtime/cluster/link.h"

#include <math.h>
#include <stdlib.h>
#include <time.h>

#include "runtime/base/hardware.h"
#include "runtime/cluster/pulse.h"
#include "runtime/cluster/wire.h"
#include "runtime/model/family.h"

enum { LONGEST_PIECE = 1 << 30 }; // MPI counts in ints
// A longer message moves in fragments, and only while both ends call MPI, so neither may nap until it is through.
enum { SHORT_BYTES = 4096 };

// MPI's own waits spin. Ours do so for as long as a layer may take, and then nap for a share of the time so far. That
// share is the most that a wait can be too long by, and an idle rank wakes 200 times a second.
static const double SPIN_SECONDS = 0.002, NAP_SHARE = 1.0 / 32, LONGEST_NAP_SECONDS = 0.005;

ColiLink coli_link;

static void linger(double since) {
  double waited = coli_os_seconds() - since;
  if (waited < SPIN_SECONDS) {
    coli_thread_yield();
  } else {
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * fmin(waited * NAP_SHARE, LONGEST_NAP_SECONDS))}, NULL);
  }
}

static ColiMember introduce(const char *version) {
  ColiRam ram = coli_os_ram();
  ColiMember self = {
      .revision = COLI_WIRE_REVISION, .free_bytes = ram.available, .total_bytes = ram.total, .cores = coli_os_cores()};
  char host[MPI_MAX_PROCESSOR_NAME] = "";
  int length, isa = 0;
  MPI_Get_processor_name(host, &length);
  while (!coli_isa_supported(isa)) isa++;
  snprintf(self.version, sizeof self.version, "%s", version);
  snprintf(self.family, sizeof self.family, "%s", coli_family.id);
  snprintf(self.host, sizeof self.host, "%.255s", host);
  snprintf(self.isa, sizeof self.isa, "%s", coli_isa_name(isa));
  return self;
}

static bool members_agree(ColiError *error) {
  const ColiMember *first = coli_link.members;
  for (int rank = 1; rank < coli_link.count; rank++) {
    const ColiMember *other = first + rank;
    if (strcmp(other->version, first->version) != 0 || other->revision != first->revision) {
      coli_fail(error, COLI_ERROR_UNSUPPORTED,
                "Rank %d on %s runs version %s (messages of revision %lld), but rank 0 runs version %s (revision "
                "%lld). Build the same source on every host.",
                rank, other->host, other->version, (long long)other->revision, first->version,
                (long long)first->revision);
    } else if (strcmp(other->family, first->family) != 0) {
      coli_fail(error, COLI_ERROR_UNSUPPORTED,
                "Rank %d on %s runs the engine of %s, but rank 0 that of %s. Start the same engine on every host.",
                rank, other->host, other->family, first->family);
    }
  }
  return coli_ok(error);
}

bool coli_link_open(const char *version, double timeout_seconds, ColiError *error) {
  int threading;
  coli_pulse_prepare(timeout_seconds);
  MPI_Init_thread(NULL, NULL, MPI_THREAD_MULTIPLE, &threading);
  MPI_Comm_rank(MPI_COMM_WORLD, &coli_link.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &coli_link.count);
  // A rank that fails alone must not finalise, which waits for all. It exits, and mpirun ends the others.
  if (threading < MPI_THREAD_MULTIPLE)
    return coli_fail(error, COLI_ERROR_UNSUPPORTED, "This MPI lacks MPI_THREAD_MULTIPLE. Use Open MPI or MPICH.");
  if (!(coli_link.members = coli_allocate(coli_link.count, sizeof(ColiMember), error))) return false;
  ColiMember self = introduce(version);
  MPI_Allgather(&self, sizeof self, MPI_BYTE, coli_link.members, sizeof self, MPI_BYTE, MPI_COMM_WORLD);
  if (!members_agree(coli_link.rank == 0 ? error : &(ColiError){0})) {
    MPI_Finalize();
    free(coli_link.members);
    return false;
  }
  MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
  return coli_pulse_start(error);
}

void coli_link_close(void) {
  // The pulse goes on until all are here, since one may still be loading.
  MPI_Request barrier;
  int done = 0;
  coli_pulse_check(coli_link.rank, MPI_Ibarrier(MPI_COMM_WORLD, &barrier));
  for (double since = coli_os_seconds(); !done; linger(since))
    coli_pulse_check(coli_link.rank, MPI_Test(&barrier, &done, MPI_STATUS_IGNORE));
  coli_pulse_stop();
  MPI_Finalize();
  free(coli_link.members);
}

void coli_message_add(ColiMessage *message, const void *data, int64_t bytes) {
  for (int64_t at = 0; at < bytes; at += LONGEST_PIECE) {
    int length = (int)coli_min(bytes - at, LONGEST_PIECE);
    int64_t last = message->places.count - 1;
    MPI_Aint place;
    MPI_Get_address((const char *)data + at, &place);
    message->bytes += length;
    if (last >= 0 && message->places.items[last] + message->lengths.items[last] == place &&
        message->lengths.items[last] <= LONGEST_PIECE - length) {
      message->lengths.items[last] += length;
      continue;
    }
    ColiError error = {0};
    MPI_Aint *new_place = COLI_PUSH(&message->places, &error);
    int *new_length = COLI_PUSH(&message->lengths, &error);
    if (!new_place || !new_length) coli_pulse_lose(coli_link.rank, "ran out of memory");
    *new_place = place;
    *new_length = length;
  }
}

// The pieces become a datatype, so that rows go straight from and to their places.
static int64_t post(ColiMessage *message, int rank, bool sends) {
  MPI_Datatype pieces;
  coli_pulse_check(coli_link.rank, MPI_Type_create_hindexed((int)message->places.count, message->lengths.items,
                                                            message->places.items, MPI_BYTE, &pieces));
  coli_pulse_check(coli_link.rank, MPI_Type_commit(&pieces));
  coli_pulse_check(rank,
                   sends ? MPI_Isend(MPI_BOTTOM, 1, pieces, rank, COLI_TAG_DATA, MPI_COMM_WORLD, &message->request)
                         : MPI_Irecv(MPI_BOTTOM, 1, pieces, rank, COLI_TAG_DATA, MPI_COMM_WORLD, &message->request));
  MPI_Type_free(&pieces);
  int64_t bytes = message->bytes;
  message->places.count = message->lengths.count = message->bytes = 0;
  message->peer = rank;
  message->is_short = bytes <= SHORT_BYTES;
  message->pending = true;
  return bytes;
}

int64_t coli_message_send(ColiMessage *message, int rank) { return post(message, rank, true); }
int64_t coli_message_expect(ColiMessage *message, int rank) { return post(message, rank, false); }

void coli_message_await(ColiMessage *message) {
  for (double since = coli_os_seconds(); message->pending;) {
    int done;
    coli_pulse_check(message->peer, MPI_Test(&message->request, &done, MPI_STATUS_IGNORE));
    message->pending = !done;
    if (!done) linger(message->is_short ? since : INFINITY);
  }
}

void coli_message_free(ColiMessage *message) {
  coli_message_await(message);
  free(message->places.items);
  free(message->lengths.items);
}

static void transfer(int rank, const void *data, int64_t bytes, bool sends) {
  if (bytes == 0) return;
  ColiMessage message = {0};
  coli_message_add(&message, data, bytes);
  post(&message, rank, sends);
  coli_message_free(&message);
}

void coli_link_send(int rank, const void *data, int64_t bytes) { transfer(rank, data, bytes, true); }
void coli_link_receive(int rank, void *data, int64_t bytes) { transfer(rank, data, bytes, false); }

int64_t coli_link_peek(int rank) {
  for (double since = coli_os_seconds();; linger(since)) {
    int arrived;
    MPI_Status status;
    MPI_Count bytes;
    coli_pulse_check(rank, MPI_Iprobe(rank, COLI_TAG_DATA, MPI_COMM_WORLD, &arrived, &status));
    if (!arrived) continue;
    MPI_Get_elements_x(&status, MPI_BYTE, &bytes);
    return bytes;
  }
}
