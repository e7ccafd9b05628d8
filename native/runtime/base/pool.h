// One pool of threads an engine. The caller works too, and idle threads take the next task.
#pragma once

#include "runtime/base/error.h"

typedef struct ColiPool ColiPool;
typedef void ColiTask(const void *job, int64_t task);

ColiPool *coli_pool_start(int threads, ColiError *error);
void coli_pool_stop(ColiPool *pool);
int coli_pool_threads(const ColiPool *pool);
// The caller is about to wait for a drive. Workers sleep until the next job, and leave their cores to its reads.
void coli_pool_rest(ColiPool *pool);
// Runs tasks 0 to `tasks` - 1 in any order and returns when all are done. Tasks must not call it.
// Without a pool, the caller runs them all.
void coli_parallel(ColiPool *pool, int64_t tasks, ColiTask *run, const void *job);
