#include "runtime/cluster/deal.h"

#include <stdlib.h>

typedef struct {
  uint64_t usage;
  int32_t expert;
} Card;

static int hottest_first(const void *first, const void *second) {
  const Card *a = first, *b = second;
  return a->usage == b->usage ? a->expert - b->expert : a->usage > b->usage ? -1 : 1;
}

static ColiHand *coldest(ColiHand *hands, int count, int64_t first, bool needs_slot) {
  ColiHand *best = NULL;
  for (int i = 0; i < count; i++) {
    ColiHand *hand = &hands[(first + i) % count];
    if ((!needs_slot || hand->count < hand->slots) && (!best || hand->heat < best->heat)) best = hand;
  }
  return best;
}

void coli_deal(int32_t *ranks, const uint64_t *usage, int64_t experts, ColiHand *hands, int hand_count, int64_t first) {
  Card cards[COLI_MAX_EXPERTS_PER_LAYER];
  for (int32_t expert = 0; expert < experts; expert++) cards[expert] = (Card){usage[expert], expert};
  qsort(cards, (size_t)experts, sizeof *cards, hottest_first);
  int64_t slots = 0;
  for (int i = 0; i < hand_count; i++) {
    hands[i].count = 0;
    slots += coli_min(hands[i].slots, experts);
  }
  for (int64_t at = 0; at < experts; at++) {
    for (int i = 0; (at == 0 || at == slots) && i < hand_count; i++) hands[i].heat = 0;
    ColiHand *hand = coldest(hands, hand_count, first, at < slots);
    hand->count++;
    hand->heat += (double)cards[at].usage + 1; // an expert that was never used still will be
    ranks[cards[at].expert] = (int32_t)(hand - hands);
  }
}
