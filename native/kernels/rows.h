// Spreads a kernel that treats each row alone over the threads.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  const void *job;
  int64_t rows, rows_per_task;
} ColiRowTasks;

// Defines `name`, a task that calls `row_function(job, row)` directly for each row of its share.
#define COLI_ROW_TASK(name, row_function)                                                                              \
  static void name(const void *tasks, int64_t task) {                                                                  \
    const ColiRowTasks *all = tasks;                                                                                   \
    int64_t end = coli_min((task + 1) * all->rows_per_task, all->rows);                                                \
    for (int64_t row = task * all->rows_per_task; row < end; row++) row_function(all->job, row);                       \
  }

// `row_values` says how much work a row is: a task gets enough of them to outweigh handing it over.
static inline void coli_for_rows(const ColiRun *run, int64_t rows, int64_t row_values, ColiTask *task,
                                 const void *job) {
  ColiRowTasks tasks = {job, rows, coli_ceil_div(16384, coli_max(row_values, 1))};
  coli_parallel(run->pool, coli_ceil_div(rows, tasks.rows_per_task), task, &tasks);
}

// Whether a tower made the row, rather than the embedding.
static inline bool coli_is_media_row(const ColiRun *run, int64_t row) { return run->embedded && run->embedded[row]; }
