#ifndef _WIN32
#include <poll.h>
#include <signal.h>
#include <unistd.h>

#include "runtime/base/parent.h"

enum { LOOK_EVERY_MS = 100 };

static pid_t parent;

void coli_parent_attach(void) {
  parent = getppid();
  signal(SIGPIPE, SIG_IGN);
  if (isatty(STDIN_FILENO)) return; // started by hand
  signal(SIGINT, SIG_IGN);
  signal(SIGHUP, SIG_IGN);
}

// This also tells of a launcher behind a runner, and of one that died before it was noted.
static bool has_reader(void) {
  struct pollfd output = {STDOUT_FILENO, POLLOUT, 0};
  return poll(&output, 1, 0) <= 0 || !(output.revents & (POLLERR | POLLHUP));
}

void coli_parent_await(void) {
  while (getppid() == parent && has_reader()) coli_sleep(LOOK_EVERY_MS);
}

void coli_sleep(int milliseconds) { poll(NULL, 0, milliseconds); }
#endif
