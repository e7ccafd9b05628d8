// The images and audio of a request: MEDIA frames ahead of its SUBMIT, and their way through the towers.
#pragma once

#include "runtime/serve/codec.h"
#include "runtime/serve/generator.h"

// What has come for the next SUBMIT.
typedef struct {
  char id[COLI_ID_BYTES];
  bool sent;
  ColiMediaList items;
  ColiError fault; // the first. MEDIA has no reply, so SUBMIT reports it.
} ColiAttachments;

// Keeps only what belongs to the request `id`, or with NULL nothing.
void coli_attachments_keep(ColiAttachments *attachments, const char *id);
void coli_attach(ColiAttachments *attachments, const ColiEngine *engine, const ColiFrame *frame);
// Whether the prompt's negative ids are exactly the items' rows. A prompt that is only read may end within the last.
bool coli_attachments_fit(ColiAttachments *attachments, const ColiRequest *request, const int32_t *prompt,
                          int64_t count);
// They replace the session's.
void coli_attachments_give(ColiAttachments *attachments, ColiSession *session);

// Frees the items that have been read, and encodes one that the next pass could reach. Answers whether there was one.
bool coli_encode_next(ColiGenerator *generator);
