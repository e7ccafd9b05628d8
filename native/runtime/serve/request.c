#include "runtime/serve/request.h"

enum {
  TOP_K,
  SEED,
  STOP,
  LOGITS,
  STEP,
  TRACE,
  ROUTES,
  DRAFT,
  GUESSES,
  PRESENCE,
  FREQUENCY,
  REPETITION,
  LOGPROBS,
  ECHO_FROM,
  IDS,
  KEYS
};
static const char *const keys[KEYS] = {"top_k=",
                                       "seed=",
                                       "stop=",
                                       "logits=",
                                       "step=",
                                       "trace=",
                                       "routes=",
                                       "draft=",
                                       "guesses=",
                                       "presence_penalty=",
                                       "frequency_penalty=",
                                       "repetition_penalty=",
                                       "logprobs=",
                                       "echo=",
                                       "ids="};

static bool parse_switch(const char *text, bool *on) {
  *on = strcmp(text, "1") == 0;
  return *on || strcmp(text, "0") == 0;
}

static bool parse_key(int key, const char *text, ColiRequest *request) {
  int64_t seed = 0;
  switch (key) {
  case TOP_K: return coli_parse_int(text, 0, INT64_MAX, &request->sampler.top_k);
  case SEED:
    if (!coli_parse_int(text, INT64_MIN, INT64_MAX, &seed)) return false;
    request->sampler.random = (uint64_t)seed;
    return true;
  case STOP:
    request->stop_count = coli_parse_ids(text, (int64_t)strlen(text), INT32_MAX, request->stops, COLI_MAX_STOP_TOKENS);
    return request->stop_count >= 0 && request->stop_count <= COLI_MAX_STOP_TOKENS;
  case LOGITS:
    request->wants_all_logits = strcmp(text, "all") == 0;
    return parse_switch(request->wants_all_logits ? "1" : text, &request->wants_logits);
  case STEP: return parse_switch(text, &request->stepped);
  case TRACE: return parse_switch(text, &request->wants_trace);
  case ROUTES: return parse_switch(text, &request->wants_routes);
  case DRAFT: return (request->refuses_drafts = strcmp(text, "0") == 0) || strcmp(text, "1") == 0;
  case GUESSES: return parse_switch(text, &request->wants_guesses);
  case PRESENCE: return coli_parse_float(text, -1e9, 1e9, &request->sampler.presence);
  case FREQUENCY: return coli_parse_float(text, -1e9, 1e9, &request->sampler.frequency);
  case REPETITION: return coli_parse_float(text, 1e-300, 1e9, &request->sampler.repetition);
  case LOGPROBS:
    return (request->wants_logprobs = coli_parse_int(text, 0, COLI_MAX_TOP_LOGPROBS, &request->top_logprobs));
  case ECHO_FROM: return coli_parse_int(text, 1, INT64_MAX, &request->echo_from);
  default: return strcmp(text, "1") == 0; // the prompt is always ids
  }
}

const char *coli_request_parse(const ColiFrame *frame, ColiRequest *request) {
  *request = (ColiRequest){.sampler.random = (uint64_t)(coli_os_seconds() * 1e9)};
  snprintf(request->id, sizeof request->id, "%s", frame->fields[1]);
  if (frame->field_count < 7) return "count of fields";
  if (!coli_parse_int(frame->fields[4], 0, INT64_MAX, &request->max_tokens)) return "max_tokens";
  if (!coli_parse_float(frame->fields[5], 0, 1e9, &request->sampler.temperature)) return "temperature";
  if (!coli_parse_float(frame->fields[6], 1e-300, 1, &request->sampler.top_p)) return "top_p";

  int field = 7; // Colibrì may send two byte counts ahead of the keys
  for (int64_t unused;
       field < coli_min(9, frame->field_count) && coli_parse_int(frame->fields[field], 0, COLI_SIZE_MAX, &unused);)
    field++;
  bool seen[KEYS] = {false};
  for (; field < frame->field_count; field++) {
    const char *text = frame->fields[field];
    int key = 0;
    while (key < KEYS && strncmp(text, keys[key], strlen(keys[key])) != 0) key++;
    if (key == KEYS || seen[key] || !parse_key(key, text + strlen(keys[key]), request)) return text;
    seen[key] = true;
  }
  return NULL;
}
