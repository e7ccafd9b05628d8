// The whole token on one device: attention, routing, the residual stream and the sessions' state.
// A family's forward pass is compiled once more, against twins of its kernels that record commands instead of computing
// (whole/). A pass is then one submission, unless that would run long. Tokens and rotation angles go in; logits and
// routes come out.
#pragma once

#include "runtime/model/session.h"
#include "runtime/vulkan/gpu.h"

// Before any weight is read: why this model can't do that however much memory there is, or NULL.
const char *coli_whole_obstacle(const ColiEngine *engine, const ColiOptions *options);
// What it keeps on the device beside matrices and experts: vectors, activations, logits and every session's state.
int64_t coli_whole_bytes(const ColiEngine *engine, const ColiOptions *options);

// Once every matrix and expert has an address on `gpu`. Sets engine->whole, even if it fails.
bool coli_whole_open(ColiEngine *engine, const ColiOptions *options, ColiGpu *gpu, ColiError *error);
// After its sessions, and before its device. It may be NULL.
void coli_whole_close(ColiWhole *whole);

// Records the pass, runs it and waits. A tracer costs a submission at each point.
void coli_whole_run(ColiWhole *whole, ColiForward *pass, ColiRun *run);

// A draft head's recent states are kept by the host. For the others, session->state holds a handle, not memory.
static inline bool coli_state_is_on_device(const ColiEngine *engine, const ColiState *state) {
  return engine->whole && state->extent != COLI_STATE_RECENT;
}

// Of one session.
int64_t coli_whole_state_bytes(const ColiEngine *engine);
// Gives the session those handles, and one in `marked` if drafts need a copy of its recurrent state.
bool coli_whole_open_state(ColiSession *session, ColiError *error);
void coli_whole_close_state(ColiSession *session);
// The start of one state, in the layout that the CPU has.
bool coli_whole_read_state(const ColiSession *session, int64_t index, void *to, int64_t bytes, ColiError *error);
bool coli_whole_write_state(ColiSession *session, int64_t index, const void *from, int64_t bytes, ColiError *error);
// To the marked copy, or back.
void coli_whole_copy_recurrent(ColiSession *session, bool back);
// Fails once such a copy has, as does every later pass.
bool coli_whole_is_sound(const ColiWhole *whole, ColiError *error);
