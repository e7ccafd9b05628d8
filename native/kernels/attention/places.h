// Multimodal positions. They follow from a sequence's media alone, so a session keeps nothing for them, and whatever
// cuts, restores or reuses a sequence needn't know of them.
#pragma once

#include "runtime/model/run.h"

// Text advances all three axes by one. An image's rows spread over height and width from where it starts, and what
// follows it goes on after its longer side: so an image takes fewer positions than rows.
static inline ColiGrid coli_place_of(const ColiSpan *span, int64_t position) {
  int64_t saved = 0;
  for (int64_t i = 0; i < span->media_count && span->media[i].position <= position; i++) {
    const ColiMedia *item = &span->media[i];
    if (item->modality != COLI_IMAGE) continue;
    ColiGrid layout = item->layout;
    int64_t row = position - item->position, start = item->position - saved;
    if (row < coli_grid_cells(layout)) {
      return (ColiGrid){start + row / (layout.height * layout.width), start + row / layout.width % layout.height,
                        start + row % layout.width};
    }
    saved += coli_grid_cells(layout) - coli_max(layout.height, layout.width);
  }
  return (ColiGrid){position - saved, position - saved, position - saved};
}
