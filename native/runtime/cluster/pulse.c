#include "runtime/cluster/pulse.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/base/parent.h"
#include "runtime/cluster/link.h"
#include "runtime/cluster/wire.h"

// Time is counted in this thread's own ticks, so a job that is suspended as a whole loses nobody when it goes on.
enum { TICK_MS = 50, DEFAULT_TIMEOUT_SECONDS = 20, TIMEOUTS_TO_START = 6 };
// When a process dies, mpirun and Slurm send the others SIGTERM, and SIGKILL a second or more later. They beat on for
// a part of that time, which shows rank 0 who is missing.
enum { ROLL_CALL_TICKS = 8, MISSING_TICKS = 6, LAST_TICKS = 12 };

typedef enum { ALIVE, TERMINATED, LEAVING } Beat;

typedef struct {
  int rank;
  char said, heard; // the latest Beat each way
  MPI_Request sending;
  int64_t silent_ticks;
} Peer;

static struct {
  Peer *peers; // rank 0 has all others, and they have rank 0
  int count;
  double timeout_seconds;
  atomic_bool terminated, leaving;
  ColiThread thread;
} pulse;

_Noreturn void coli_pulse_lose(int rank, const char *what) {
  static atomic_flag said = ATOMIC_FLAG_INIT;
  while (atomic_flag_test_and_set(&said)) coli_sleep(TICK_MS);
  char line[1024];
  snprintf(line, sizeof line, "RANK_LOST Rank %d on %s %s.\n", rank, coli_link.members[rank].host, what);
  fputs(line, stderr);
  alarm(2); // in case nobody reads the output
  if (coli_link.rank == 0) {
    fputs(line, stdout);
    fflush(stdout);
  }
  _Exit(1);
}

void coli_pulse_check(int rank, int result) {
  if (result == MPI_SUCCESS) return;
  char cause[MPI_MAX_ERROR_STRING] = "", what[256];
  int length;
  MPI_Error_string(result, cause, &length);
  snprintf(what, sizeof what, "can't be reached: %.*s", (int)coli_min((int64_t)strcspn(cause, "\n"), 200), cause);
  coli_pulse_lose(rank, what);
}

// LEAVING is the last beat each way, so none is left on its way when MPI is finalised.
static bool exchange(Peer *peer) {
  int sent, arrived = 1;
  coli_pulse_check(peer->rank, MPI_Test(&peer->sending, &sent, MPI_STATUS_IGNORE));
  if (sent && peer->said != LEAVING) {
    peer->said = pulse.leaving ? LEAVING : pulse.terminated ? TERMINATED : ALIVE;
    coli_pulse_check(peer->rank,
                     MPI_Isend(&peer->said, 1, MPI_CHAR, peer->rank, COLI_TAG_PULSE, MPI_COMM_WORLD, &peer->sending));
    coli_pulse_check(peer->rank, MPI_Test(&peer->sending, &sent, MPI_STATUS_IGNORE));
  }
  peer->silent_ticks++;
  while (arrived && peer->heard != LEAVING) {
    coli_pulse_check(peer->rank, MPI_Iprobe(peer->rank, COLI_TAG_PULSE, MPI_COMM_WORLD, &arrived, MPI_STATUS_IGNORE));
    if (!arrived) break;
    coli_pulse_check(
        peer->rank, MPI_Recv(&peer->heard, 1, MPI_CHAR, peer->rank, COLI_TAG_PULSE, MPI_COMM_WORLD, MPI_STATUS_IGNORE));
    peer->silent_ticks = 0;
  }
  bool parted = sent && peer->said == LEAVING && peer->heard == LEAVING;
  if (parted) peer->silent_ticks = 0;
  return parted;
}

static void give_up(const Peer *peer) {
  char what[160];
  snprintf(what, sizeof what,
           "has not answered for %g s. Check that host and its network, or raise --rank-timeout if it is only swapping",
           pulse.timeout_seconds);
  coli_pulse_lose(peer->rank, what);
}

static void *beat(void *unused) {
  for (int64_t ending_ticks = 0;; coli_sleep(TICK_MS)) {
    const Peer *quietest = pulse.peers, *terminated = NULL;
    bool parted = true;
    for (Peer *peer = pulse.peers; peer < pulse.peers + pulse.count; peer++) {
      parted &= exchange(peer);
      if (peer->silent_ticks > quietest->silent_ticks) quietest = peer;
      if (peer->heard == TERMINATED && !terminated) terminated = peer;
    }
    if (parted) return unused;
    if ((double)quietest->silent_ticks * TICK_MS > 1000 * pulse.timeout_seconds) give_up(quietest);
    ending_ticks += pulse.terminated || terminated;
    if (ending_ticks < (coli_link.rank == 0 ? ROLL_CALL_TICKS : LAST_TICKS)) continue;
    if (coli_link.rank == 0 && quietest->silent_ticks >= MISSING_TICKS && quietest->heard != TERMINATED)
      coli_pulse_lose(quietest->rank, "has died");
    if (coli_link.rank == 0 && !pulse.terminated) coli_pulse_lose(terminated->rank, "was ended by SIGTERM");
    _Exit(128 + SIGTERM);
  }
}

static void note_termination(int number) { pulse.terminated = number == SIGTERM; }

static void give_up_start(int number) {
  static const char line[] = "Not every rank has started. Check the hosts, or raise --rank-timeout.\n";
  (void)number;
  _Exit(write(STDERR_FILENO, line, sizeof line - 1) < 0 ? 2 : 1);
}

void coli_pulse_prepare(double timeout_seconds) {
  pulse.timeout_seconds = timeout_seconds > 0 ? timeout_seconds : DEFAULT_TIMEOUT_SECONDS;
  signal(SIGALRM, give_up_start);
  alarm((unsigned)(TIMEOUTS_TO_START * pulse.timeout_seconds));
}

bool coli_pulse_start(ColiError *error) {
  alarm(0);
  signal(SIGALRM, SIG_DFL);
  pulse.count = coli_link.rank == 0 ? coli_link.count - 1 : 1;
  if (pulse.count == 0) return true;
  if (!(pulse.peers = coli_allocate(pulse.count, sizeof(Peer), error))) return false;
  for (int i = 0; i < pulse.count; i++)
    pulse.peers[i] = (Peer){.rank = coli_link.rank == 0 ? i + 1 : 0, .sending = MPI_REQUEST_NULL};
  sigaction(SIGTERM, &(struct sigaction){.sa_handler = note_termination, .sa_flags = SA_RESTART}, NULL);
  return coli_thread_start(&pulse.thread, beat, NULL, error);
}

void coli_pulse_stop(void) {
  if (pulse.count == 0) return;
  pulse.leaving = true;
  coli_thread_join(pulse.thread);
  signal(SIGTERM, SIG_DFL);
  free(pulse.peers);
}
