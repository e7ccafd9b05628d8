// What twins record with. A twin is a kernel's C signature over a shader: its pointers name the host's vectors and
// scratch, each of which has a region on the device.
//
// A twin asks for an address by saying that its next command reads or writes there. Commands between two barriers are
// a stage, and one joins the current stage unless it conflicts with it, so independent kernels run side by side.
#pragma once

#define COLI_ISA vulkan // the twins' symbols, for COLI_KERNEL

#include "runtime/vulkan/shader.h"
#include "runtime/vulkan/whole.h"
#include "runtime/vulkan/whole/regions.h"
#include "shaders/whole/push.h"

// Bytes on their way to the host. `receive` gets them once their submission has ended.
typedef struct ColiDelivery {
  void (*receive)(const struct ColiDelivery *delivery, const void *data);
  void *to;
  int64_t bytes, rows;
  int64_t offset; // in the mail
} ColiDelivery;

// The regions that stand for nothing on the host.
enum { COLI_TOKENS, COLI_KEPT_ROWS, COLI_LOGITS, COLI_JOBS, COLI_FIRST_TABLE };

enum { COLI_MOST_USES = 16 };

struct ColiWhole {
  ColiRun run; // of the pass being recorded. It is first, so that a twin finds the rest.
  ColiEngine *engine;
  ColiGpu *gpu;
  ColiGpuStream *stream;
  ColiError fault; // of work on a session outside a pass

  ColiRegions mirrors; // of vectors and scratch
  ColiRegions own;     // as numbered above, with a table of experts for each of the store's layers
  bool *has_table;     // [layers]
  ColiGpuBuffer parts; // attention's, which grows to what it needs
  ColiRegion state;    // stands for that and all the sessions' state, to find conflicts

  uint64_t stage;
  struct {
    ColiRegion *region;
    bool writes;
  } uses[COLI_MOST_USES]; // by the next command
  int use_count;

  ColiGpuBuffer mail; // mapped: what a submission takes in and gives back
  int64_t mail_used;
  COLI_ARRAY(ColiDelivery) deliveries;

  int64_t work;                  // of this submission, in multiply-adds
  ColiPhase laps[COLI_GPU_LAPS]; // of this submission. COLI_PHASES is one that goes on in the next.
  int lap_count;
  double ticks[COLI_PHASES], open_ticks; // of this pass, and of its phase that has not ended
};

static inline ColiWhole *coli_whole_of(ColiRun *run) { return (ColiWhole *)run; }

// Both answer 0 for NULL.
ColiAddress coli_reads(ColiWhole *whole, const void *pointer);
ColiAddress coli_writes(ColiWhole *whole, const void *pointer);
ColiAddress coli_uses(ColiWhole *whole, ColiRegion *region, bool writes);
// The session's copy of a state, which the next command may change.
const ColiRegion *coli_state_region(const ColiSpan *span, const ColiState *state);
void coli_uses_state(ColiWhole *whole);

// Begins a stage if those uses need one. Call it before recording straight into the stream; the rest do it themselves.
void coli_settle_uses(ColiWhole *whole);
// A workgroup, or a thread, for each of `count` items. `constant` is the shader's first.
void coli_record_groups(ColiWhole *whole, const ColiShader *shader, uint32_t constant, const void *push, size_t bytes,
                        int64_t count);
static inline void coli_record_threads(ColiWhole *whole, const ColiShader *shader, uint32_t constant, const void *push,
                                       size_t bytes, int64_t count) {
  coli_record_groups(whole, shader, constant, push, bytes, coli_ceil_div(count, COLI_WHOLE_THREADS));
}

// A place on the device. Without a region, the run's error is set.
typedef struct {
  ColiRegion *region;
  int64_t offset;
} ColiPlace;

ColiPlace coli_place_for(ColiWhole *whole, const void *pointer);
static inline ColiPlace coli_own_place(ColiWhole *whole, int64_t number) {
  return (ColiPlace){&whole->own.list.items[number], 0};
}

// Room for bytes that are copied there at this point of the pass. Fill it at once. NULL if there is nothing to do.
void *coli_room_to_send(ColiWhole *whole, ColiPlace to, int64_t bytes);
void coli_send(ColiWhole *whole, ColiPlace to, const void *from, int64_t bytes);
// What is there at this point of the pass. By default it is copied to `delivery.to`.
void coli_fetch(ColiWhole *whole, ColiPlace from, ColiDelivery delivery);
// Where a shader is to write a delivery itself, or 0. Ask before its other addresses.
ColiAddress coli_await(ColiWhole *whole, ColiDelivery delivery);

// The device's time since the last such call belongs to that phase.
void coli_end_phase(ColiWhole *whole, ColiPhase phase);

// Runs what has been recorded, and makes its deliveries. After `coli_flush`, recording goes on.
void coli_begin_recording(ColiWhole *whole);
bool coli_end_recording(ColiWhole *whole);
bool coli_flush(ColiWhole *whole);
// Flushes, if so many more multiply-adds would make the submission too long. Call it before asking for addresses.
void coli_expect_work(ColiWhole *whole, int64_t work);
