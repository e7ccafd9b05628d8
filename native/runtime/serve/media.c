#include "runtime/serve/media.h"

#include <stdlib.h>

void coli_attachments_keep(ColiAttachments *attachments, const char *id) {
  if (id && strcmp(attachments->id, id) == 0) return;
  coli_media_clear(&attachments->items);
  attachments->sent = false;
  attachments->fault.kind = COLI_OK;
  snprintf(attachments->id, sizeof attachments->id, "%s", id ? id : "");
}

static int64_t end_of(const ColiMedia *item) { return item->position + coli_grid_cells(item->layout); }

static bool parse_grid(const char *const *fields, ColiGrid *grid) {
  return coli_parse_int(fields[0], 1, COLI_MAX_DIMENSION, &grid->time) &&
         coli_parse_int(fields[1], 1, COLI_MAX_DIMENSION / grid->time, &grid->height) &&
         coli_parse_int(fields[2], 1, COLI_MAX_DIMENSION / grid->time / grid->height, &grid->width);
}

// MEDIA id bytes modality position grid[3] layout[3]
static bool parse_item(const ColiEngine *engine, const ColiFrame *frame, ColiMedia *item) {
  if (frame->field_count != 11) return false;
  while (item->modality < COLI_MODALITIES && strcmp(frame->fields[3], engine->towers[item->modality].name))
    item->modality++;
  return item->modality < COLI_MODALITIES && coli_parse_int(frame->fields[4], 0, COLI_MAX_CONTEXT, &item->position) &&
         parse_grid(frame->fields + 5, &item->grid) && parse_grid(frame->fields + 8, &item->layout);
}

void coli_attach(ColiAttachments *attachments, const ColiEngine *engine, const ColiFrame *frame) {
  coli_attachments_keep(attachments, frame->fields[1]);
  attachments->sent = true;
  ColiMediaList *list = &attachments->items;
  ColiError *fault = &attachments->fault;
  ColiMedia item = {0}, *place;
  if (frame->fault) coli_fail(fault, COLI_ERROR_FORMAT, "%s", strchr(frame->fault, ' ') + 1);
  if (!parse_item(engine, frame, &item)) coli_fail(fault, COLI_ERROR_FORMAT, "Bad MEDIA header.");
  if (!coli_ok(fault)) return;
  const ColiTower *tower = &engine->towers[item.modality];
  int64_t values = coli_size_mul(coli_grid_cells(item.grid), tower->sizes.input_width);
  if (!coli_ok(&tower->fault)) {
    coli_fail(fault, tower->fault.kind, "%s", tower->fault.message);
  } else if (frame->payload_bytes && frame->payload_bytes != coli_size_mul(values, sizeof(float))) {
    coli_fail(fault, COLI_ERROR_FORMAT, "A row of %s input has %lld float32 values.", tower->name,
              (long long)tower->sizes.input_width);
  } else if (list->count > 0 && item.position < end_of(&list->items[list->count - 1])) {
    coli_fail(fault, COLI_ERROR_FORMAT, "MEDIA frames come in the order of the prompt, and don't overlap.");
  } else if (item.position >= engine->context) {
    return; // SUBMIT refuses such a prompt for its length
  } else if ((place = COLI_PUSH(list, fault))) {
    *place = item;
    if (!frame->payload_bytes || !(place->input = coli_allocate(values, sizeof(float), fault))) return;
    memcpy(place->input, frame->payload, (size_t)frame->payload_bytes);
    if (!coli_all_finite(place->input, values))
      coli_fail(fault, COLI_ERROR_FORMAT, "The %s input is not finite.", tower->name);
  }
}

bool coli_attachments_fit(ColiAttachments *attachments, const ColiRequest *request, const int32_t *prompt,
                          int64_t count) {
  const ColiMediaList *list = &attachments->items;
  ColiError *fault = &attachments->fault;
  if (list->count > 0 && list->items[list->count - 1].position >= count)
    coli_fail(fault, COLI_ERROR_FORMAT, "A MEDIA frame lies past the prompt.");
  if (list->count > 0 && end_of(&list->items[list->count - 1]) > count && request->max_tokens > 0)
    coli_fail(fault, COLI_ERROR_FORMAT, "A reply can't begin within an image or a sound.");
  for (int64_t at = 0, next = 0; coli_ok(fault) && at < count; at++) {
    if (next < list->count && at == end_of(&list->items[next])) next++;
    bool covered = next < list->count && at >= list->items[next].position;
    if (covered != (prompt[at] < 0))
      coli_fail(fault, COLI_ERROR_FORMAT, "The rows of MEDIA frames, and no others, have negative ids.");
    if (covered && request->echo_from && at >= request->echo_from)
      coli_fail(fault, COLI_ERROR_FORMAT, "An image or a sound has no log-probability to echo.");
  }
  return coli_ok(fault);
}

void coli_attachments_give(ColiAttachments *attachments, ColiSession *session) {
  coli_media_clear(&session->media);
  session->media = attachments->items;
  attachments->items = (ColiMediaList){0};
}

static void encode(ColiGenerator *generator, ColiTurn *turn, ColiMedia *item) {
  ColiEngine *engine = generator->engine;
  ColiError own = {0}, *error = generator->pass_error ? generator->pass_error : &own;
  coli_meter_lap(&engine->meter, COLI_PHASE_OTHER);
  if (item->input) {
    coli_tower_encode(&engine->towers[item->modality], &engine->binder, &engine->loader, engine->isa, item, error);
  } else {
    coli_fail(error, COLI_ERROR_FORMAT, "BAD_REQUEST The slot lacks an item whose MEDIA frame had no values.");
  }
  free(item->input);
  item->input = NULL;
  coli_meter_lap(&engine->meter, COLI_PHASE_EMBEDDING);
  if (coli_ok(error)) return;
  coli_turn_fail(generator, turn, error->message);
  error->kind = COLI_OK;
}

bool coli_encode_next(ColiGenerator *generator) {
  for (ColiTurn *turn = generator->turns; turn < generator->turns + generator->slots; turn++) {
    const ColiSession *session = turn->session;
    for (int64_t i = 0; i < session->media.count; i++) {
      ColiMedia *item = &session->media.items[i];
      bool spent = turn->phase == COLI_TURN_IDLE || coli_min(end_of(item), turn->length) <= session->length;
      if (spent) coli_media_release(item);
      if (spent || item->output || item->position >= session->length + generator->engine->chunk) continue;
      encode(generator, turn, item);
      return true;
    }
  }
  return false;
}
