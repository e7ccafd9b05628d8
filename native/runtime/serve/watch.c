#include "runtime/serve/watch.h"

#include <stdlib.h>

#include "runtime/base/os.h"
#include "runtime/base/parent.h"

enum { GRACE_MS = 5000 };

ColiWatch coli_watch;

static void *watch(void *unused) {
  coli_parent_await();
  coli_watch.orphaned = true;
  if (coli_watch.serving) {
    coli_fail(&coli_watch.pass, COLI_ERROR_IO, "CANCELLED");
    coli_sleep(GRACE_MS);
  }
  _Exit(1);
  return unused;
}

bool coli_watch_parent(ColiError *error) {
  static ColiThread watcher;
  coli_parent_attach();
  return coli_thread_start(&watcher, watch, NULL, error);
}
