// Sessions' state on the device. It has the CPU's layout and rules, so going back needs no work here.
#include <stdlib.h>

#include "runtime/vulkan/whole/recorder.h"

// A region for each state that is on the device, followed by one for its marked copy if it has one.
struct ColiDeviceState {
  ColiRegions regions;
};

static int copies_of(const ColiEngine *engine, const ColiState *state) {
  return state->extent == COLI_STATE_RECENT ? 0 : state->extent == COLI_STATE_SEQUENCE && engine->draft ? 2 : 1;
}

int64_t coli_whole_state_bytes(const ColiEngine *engine) {
  int64_t bytes = 0;
  for (int64_t i = 0; i < engine->binder.states.count; i++) {
    const ColiState *state = &engine->binder.states.items[i];
    bytes = coli_size_add(bytes, coli_region_room(coli_state_bytes(state)) * copies_of(engine, state));
  }
  return bytes;
}

// A snapshot has whole pages, and mustn't carry off what another program left in VRAM.
static bool clear(ColiWhole *whole, const ColiRegions *regions, ColiError *error) {
  coli_stream_begin(whole->stream, error);
  for (int64_t i = 0; i < regions->buffer_count; i++)
    coli_stream_zero(whole->stream, &regions->buffers[i], 0, regions->buffers[i].bytes);
  coli_stream_submit(whole->stream);
  return coli_stream_wait(whole->stream);
}

bool coli_whole_open_state(ColiSession *session, ColiError *error) {
  const ColiEngine *engine = session->engine;
  const ColiState *states = engine->binder.states.items;
  if (!(session->on_device = coli_allocate(1, sizeof *session->on_device, error))) return false;
  ColiRegions *regions = &session->on_device->regions;
  for (int64_t i = 0; i < engine->binder.states.count; i++) {
    for (int copy = 0; copy < copies_of(engine, &states[i]); copy++)
      coli_regions_add(regions, NULL, coli_state_bytes(&states[i]), error);
  }
  if (!coli_regions_place(regions, engine->whole->gpu, "a session's state", error)) return false;
  for (int64_t i = 0, at = 0; i < engine->binder.states.count; at += copies_of(engine, &states[i++])) {
    if (copies_of(engine, &states[i]) > 0) session->state[i] = &regions->list.items[at];
    if (copies_of(engine, &states[i]) > 1) session->marked = (char *)&regions->list.items[at + 1];
  }
  return clear(engine->whole, regions, error);
}

void coli_whole_close_state(ColiSession *session) {
  if (session->on_device) coli_regions_free(&session->on_device->regions, session->engine->whole->gpu);
  free(session->on_device);
}

bool coli_whole_read_state(const ColiSession *session, int64_t index, void *to, int64_t bytes, ColiError *error) {
  const ColiWhole *whole = session->engine->whole;
  const ColiRegion *region = session->state[index];
  if (!coli_whole_is_sound(whole, error)) return false;
  return bytes == 0 || coli_gpu_download(whole->gpu, to, region->buffer, region->offset, bytes, error);
}

bool coli_whole_write_state(ColiSession *session, int64_t index, const void *from, int64_t bytes, ColiError *error) {
  const ColiRegion *region = session->state[index];
  return bytes == 0 || coli_gpu_upload(session->engine->whole->gpu, region->buffer, region->offset, from, bytes, error);
}

void coli_whole_copy_recurrent(ColiSession *session, bool back) {
  const ColiEngine *engine = session->engine;
  ColiWhole *whole = engine->whole;
  coli_stream_begin(whole->stream, &whole->fault);
  for (int64_t i = 0; i < engine->binder.states.count; i++) {
    if (copies_of(engine, &engine->binder.states.items[i]) < 2) continue;
    const ColiRegion *live = session->state[i], *to = back ? live : live + 1, *from = back ? live + 1 : live;
    coli_stream_copy(whole->stream, to->buffer, to->offset, from->buffer, from->offset, live->bytes);
  }
  coli_stream_submit(whole->stream);
  coli_stream_wait(whole->stream);
}

bool coli_whole_is_sound(const ColiWhole *whole, ColiError *error) {
  return coli_ok(&whole->fault) || coli_fail(error, whole->fault.kind, "%s", whole->fault.message);
}
