// One pass: what surrounds the family's own calls.
#include "runtime/vulkan/whole/recorder.h"

typedef struct {
  ColiWhole *whole;
  ColiTracer tracer;
} Relay;

// A trace point ends a phase. The host's scratch is otherwise unused, so for a tracer the activations are fetched to
// where the trace says they are.
static void relay_trace(void *context, const ColiTrace *trace) {
  const Relay *relay = context;
  coli_end_phase(relay->whole, coli_phase_before(trace->point));
  if (!relay->tracer.see) return;
  const float *sides[] = {trace->input, trace->output};
  for (int i = 0; i < COLI_COUNT(sides); i++) {
    ColiDelivery delivery = {.to = (float *)sides[i], .bytes = trace->rows * trace->width * (int64_t)sizeof(float)};
    if (sides[i]) coli_fetch(relay->whole, coli_place_for(relay->whole, sides[i]), delivery);
  }
  if (coli_flush(relay->whole)) relay->tracer.see(relay->tracer.context, trace);
}

void coli_whole_run(ColiWhole *whole, ColiForward *pass, ColiRun *run) {
  ColiPlace logits = coli_own_place(whole, COLI_LOGITS);
  int64_t row_bytes = whole->engine->sizes.logits * (int64_t)sizeof(float);
  if (!coli_whole_is_sound(whole, run->error)) return;
  if (run->output_count * row_bytes > logits.region->bytes)
    coli_fail(run->error, COLI_ERROR_UNSUPPORTED, "A pass on a GPU gives at most %lld rows of logits.",
              (long long)(logits.region->bytes / row_bytes));
  if (!coli_ok(run->error)) return;

  Relay relay = {whole, run->tracer};
  whole->run = *run;
  whole->run.meter = NULL; // its laps would time the recording
  whole->run.tracer = (ColiTracer){&relay, relay_trace};
  memset(whole->ticks, 0, sizeof whole->ticks);
  whole->open_ticks = 0;
  coli_begin_recording(whole);
  pass(whole->engine->model, &whole->run);
  coli_fetch(whole, logits, (ColiDelivery){.to = run->logits, .bytes = run->output_count * row_bytes});
  coli_end_phase(whole, COLI_PHASE_HEAD);
  coli_end_recording(whole);
  if (run->meter) coli_meter_share(run->meter, whole->ticks);
}
