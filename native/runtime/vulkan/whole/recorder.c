#include "runtime/vulkan/whole/recorder.h"

enum { LEAST_MAIL = 1 << 20 };

ColiPlace coli_place_for(ColiWhole *whole, const void *pointer) {
  if (pointer == whole->run.logits) return coli_own_place(whole, COLI_LOGITS);
  ColiRegion *region = coli_regions_find(&whole->mirrors, pointer);
  if (region) return (ColiPlace){region, (const char *)pointer - region->host};
  coli_fail(whole->run.error, COLI_ERROR_UNSUPPORTED,
            "A kernel was given memory that %s has no copy of. Report this, and use --backend cpu.",
            coli_gpu_label(whole->gpu));
  return (ColiPlace){0};
}

static void note_use(ColiWhole *whole, ColiRegion *region, bool writes) {
  whole->uses[whole->use_count].region = region;
  whole->uses[whole->use_count++].writes = writes;
}

ColiAddress coli_uses(ColiWhole *whole, ColiRegion *region, bool writes) {
  note_use(whole, region, writes);
  return coli_region_address(region);
}

static ColiAddress use_pointer(ColiWhole *whole, const void *pointer, bool writes) {
  ColiPlace place = pointer ? coli_place_for(whole, pointer) : (ColiPlace){0};
  return place.region ? coli_uses(whole, place.region, writes) + (uint64_t)place.offset : 0;
}

ColiAddress coli_reads(ColiWhole *whole, const void *pointer) { return use_pointer(whole, pointer, false); }
ColiAddress coli_writes(ColiWhole *whole, const void *pointer) { return use_pointer(whole, pointer, true); }

const ColiRegion *coli_state_region(const ColiSpan *span, const ColiState *state) { return span->state[state->index]; }

void coli_uses_state(ColiWhole *whole) { note_use(whole, &whole->state, true); }

void coli_settle_uses(ColiWhole *whole) {
  bool conflicts = false;
  for (int i = 0; i < whole->use_count; i++) {
    const ColiRegion *region = whole->uses[i].region;
    conflicts |= region->written_in == whole->stage || (whole->uses[i].writes && region->read_in == whole->stage);
  }
  if (conflicts) {
    coli_stream_barrier(whole->stream);
    whole->stage++;
  }
  for (int i = 0; i < whole->use_count; i++)
    *(whole->uses[i].writes ? &whole->uses[i].region->written_in : &whole->uses[i].region->read_in) = whole->stage;
  whole->use_count = 0;
}

void coli_record_groups(ColiWhole *whole, const ColiShader *shader, uint32_t constant, const void *push, size_t bytes,
                        int64_t count) {
  coli_settle_uses(whole);
  coli_stream_spread(whole->stream, &(ColiGpuProgram){shader->code, shader->bytes, {constant}}, push, bytes, count);
}

// Where in the mail, or -1. Mail that is full is sent off and then grows, so the next such pass is one submission.
static int64_t take_mail(ColiWhole *whole, int64_t bytes) {
  int64_t room = coli_round_up(bytes, 16), needed = whole->mail_used + room;
  if (needed > whole->mail.bytes) {
    if (whole->mail_used > 0) coli_flush(whole);
    coli_gpu_free(whole->gpu, &whole->mail);
    whole->mail = (ColiGpuBuffer){0};
    if (coli_ok(whole->run.error))
      coli_gpu_allocate(whole->gpu, &whole->mail, COLI_GPU_MAPPED, coli_max(needed + needed / 2, LEAST_MAIL),
                        "a pass's tokens and logits", whole->run.error);
  }
  if (!coli_ok(whole->run.error)) return -1;
  whole->mail_used += room;
  return whole->mail_used - room;
}

void *coli_room_to_send(ColiWhole *whole, ColiPlace to, int64_t bytes) {
  int64_t offset = to.region && bytes > 0 ? take_mail(whole, bytes) : -1;
  if (offset < 0) return NULL;
  note_use(whole, to.region, true);
  coli_settle_uses(whole);
  coli_stream_copy(whole->stream, to.region->buffer, to.region->offset + to.offset, &whole->mail, offset, bytes);
  return whole->mail.mapped + offset;
}

void coli_send(ColiWhole *whole, ColiPlace to, const void *from, int64_t bytes) {
  void *room = coli_room_to_send(whole, to, bytes);
  if (room) memcpy(room, from, (size_t)bytes);
}

ColiAddress coli_await(ColiWhole *whole, ColiDelivery delivery) {
  delivery.offset = delivery.bytes > 0 ? take_mail(whole, delivery.bytes) : -1;
  ColiDelivery *listed = delivery.offset < 0 ? NULL : COLI_PUSH(&whole->deliveries, whole->run.error);
  if (!listed) return 0;
  *listed = delivery;
  return whole->mail.address + (uint64_t)delivery.offset;
}

void coli_fetch(ColiWhole *whole, ColiPlace from, ColiDelivery delivery) {
  ColiAddress to = from.region ? coli_await(whole, delivery) : 0;
  if (!to) return;
  note_use(whole, from.region, false);
  coli_settle_uses(whole);
  coli_stream_copy(whole->stream, &whole->mail, (int64_t)(to - whole->mail.address), from.region->buffer,
                   from.region->offset + from.offset, delivery.bytes);
}

void coli_end_phase(ColiWhole *whole, ColiPhase phase) {
  if (coli_stream_lap(whole->stream)) whole->laps[whole->lap_count++] = phase;
}

void coli_begin_recording(ColiWhole *whole) {
  whole->stage++;
  whole->work = whole->mail_used = whole->deliveries.count = whole->lap_count = 0;
  coli_stream_begin(whole->stream, whole->run.error);
  coli_stream_start_laps(whole->stream);
}

bool coli_end_recording(ColiWhole *whole) {
  coli_stream_submit(whole->stream);
  if (!coli_stream_wait(whole->stream)) return false;
  uint64_t ticks[COLI_GPU_LAPS];
  for (int i = 0, laps = coli_stream_laps(whole->stream, ticks); i < laps; i++) {
    whole->open_ticks += (double)ticks[i];
    if (whole->laps[i] == COLI_PHASES) continue;
    whole->ticks[whole->laps[i]] += whole->open_ticks;
    whole->open_ticks = 0;
  }
  for (int64_t i = 0; i < whole->deliveries.count; i++) {
    const ColiDelivery *delivery = &whole->deliveries.items[i];
    if (delivery->receive) {
      delivery->receive(delivery, whole->mail.mapped + delivery->offset);
    } else {
      memcpy(delivery->to, whole->mail.mapped + delivery->offset, (size_t)delivery->bytes);
    }
  }
  return true;
}

bool coli_flush(ColiWhole *whole) {
  coli_end_phase(whole, COLI_PHASES);
  bool ok = coli_end_recording(whole);
  coli_begin_recording(whole);
  return ok;
}

void coli_expect_work(ColiWhole *whole, int64_t work) {
  if (whole->work > 0 && whole->work + work > coli_gpu_limits(whole->gpu)->submission_work) coli_flush(whole);
  whole->work += work;
}
