// The one generation loop. Each slot is a session with at most one turn running; a step batches all of them.
#pragma once

#include "runtime/model/session.h"
#include "runtime/serve/drafter.h"
#include "runtime/serve/reading.h"
#include "runtime/serve/sampler.h"

enum { COLI_ID_BYTES = 64, COLI_MAX_STOP_TOKENS = 256 };

typedef struct {
  char id[COLI_ID_BYTES];
  int64_t max_tokens; // a ceiling, clamped to the context; 0 only reads the prompt
  ColiSampler sampler;
  int64_t stop_count;
  int32_t stops[COLI_MAX_STOP_TOKENS];
  bool wants_logits;     // those after the prompt
  bool wants_all_logits; // and those after each of its earlier tokens
  bool wants_trace;      // the prompt's activations
  bool wants_routes;     // the experts of each decode step
  bool wants_guesses;    // those of the draft head, which then drafts whether or not it pays
  bool refuses_drafts;   // so each token takes a pass of its own
  bool stepped;          // wait for coli_turn_allow or coli_turn_force before each token
  bool wants_logprobs;   // of each new token
  int64_t top_logprobs;  // and of so many of the likeliest beside it
  int64_t echo_from;     // the first of the prompt's positions that wants the same; 0 for none
} ColiRequest;

typedef enum { COLI_TURN_IDLE, COLI_TURN_READING, COLI_TURN_WAITING } ColiTurnPhase;

typedef struct {
  ColiRequest request;
  ColiTurnPhase phase;
  ColiSession *session;
  int32_t *tokens; // the prompt and the reply; the session has read a prefix of them
  int64_t length;
  float *logits;    // kept while waiting: a row, and one for each drafted token
  uint8_t *allowed; // the mask of a step, a bit for each token
  enum { COLI_STEP_UNKNOWN, COLI_STEP_MASKED, COLI_STEP_FREE } step;
  ColiLogprobs logprobs; // for the listener's `token` and `echo`
  int64_t last_pass;     // the last that it was in, by the meter's count
  int64_t prompt_tokens, reused_tokens, emitted;
  int64_t first_emitted;      // tokens that came without a decode step
  ColiOffer offer;            // of what follows `tokens`
  ColiDraft draft;            // of its last pass, until a token parts from it
  int64_t draft_start;        // the place of the draft's first token
  int64_t verified;           // of the drafted tokens: so the row of logits that is next
  int64_t proposed, accepted; // drafted tokens
  bool length_limited;
  double started, prefilled, last_emitted; // seconds
  ColiReading at_start, at_prefilled, at_end;
} ColiTurn;

// A turn ends in exactly one of `done` and `failed`.
typedef struct {
  void *context;
  void (*logits)(void *context, const ColiTurn *turn, const float *logits);
  void (*token)(void *context, const ColiTurn *turn, int32_t token);
  void (*waiting)(void *context, const ColiTurn *turn);
  void (*done)(void *context, const ColiTurn *turn);
  void (*failed)(void *context, const ColiTurn *turn, const char *reason);
  void (*trace)(void *context, const ColiTurn *turn, const ColiTrace *trace);
  // After each forward pass, and ahead of what comes of it.
  void (*passed)(void *context, bool wants_routes);
  void (*echo)(void *context, const ColiTurn *turn, int64_t position);
  void (*guess)(void *context, const ColiTurn *turn, int64_t step, int32_t token, const float *logits);
} ColiListener;

typedef struct {
  ColiEngine *engine;
  ColiListener listener;
  int64_t slots;
  ColiTurn turns[COLI_MAX_SLOTS];
  float *logits; // [slots + COLI_LOGIT_ROWS][vocabulary]
  ColiSamplerRoom room;
  ColiDrafter drafter;
  ColiError *pass_error; // or NULL. Another thread may set it, to cut a pass short and fail its turns.
} ColiGenerator;

// Close it after a failure too.
bool coli_generator_open(ColiGenerator *generator, ColiEngine *engine, int64_t slots, ColiListener listener,
                         ColiError *error);
void coli_generator_close(ColiGenerator *generator);
// Runs one forward pass, if any turn has tokens to read, and answers whether one had.
bool coli_generator_step(ColiGenerator *generator);

// Whether a frame that is due would improve the next pass: the step of a turn that has waited only since the last one,
// while others are ready, or an offer.
bool coli_generator_has_straggler(const ColiGenerator *generator);

// Starts an idle turn, reusing what its session shares with the prompt. The prompt fits the context and vocabulary.
void coli_turn_start(ColiTurn *turn, const ColiRequest *request, const int32_t *prompt, int64_t count);
// A stepped turn samples its next token from those of its `allowed`, or from all: now if it is waiting, and otherwise
// as soon as it has the logits.
void coli_turn_allow(ColiGenerator *generator, ColiTurn *turn, bool masked);
// The tokens that are likely to follow a stepped turn's last. They are dropped at the first that doesn't.
void coli_turn_offer(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count);
// A waiting turn emits these tokens, and reads them as one batch. With logprobs, there is one.
void coli_turn_force(ColiGenerator *generator, ColiTurn *turn, const int32_t *tokens, int64_t count);
void coli_turn_finish(ColiGenerator *generator, ColiTurn *turn);
void coli_turn_fail(ColiGenerator *generator, ColiTurn *turn, const char *reason);
