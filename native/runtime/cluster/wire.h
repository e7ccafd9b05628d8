// What rank 0 and another rank say to each other, once both are known to be the same build (link.h):
//
//   rank 0: the size of the derived shard, and the shard      other: a ColiOffer
//   rank 0: orders, of which the first is PLACE or LEAVE      other: a ColiReply to each REPORT, and WORK with picks
//
// A reply that has failed is followed by a ColiError.
#pragma once

#include "kernels/expert/gated.h"

// Raise it with any change to this file.
enum { COLI_WIRE_REVISION = 1 };
enum { COLI_TAG_DATA, COLI_TAG_PULSE };

typedef struct {
  ColiError error;      // if it has one, the rest is void
  uint64_t fingerprint; // of the checkpoint
  int64_t quant, exact, head;
  char isa[16];
  int64_t threads, cap;
} ColiOffer;

// With what follows the order in its message.
typedef enum {
  COLI_ORDER_PLACE,   // for all layers' experts in a row: uint64 usage counts, then int32 ranks
  COLI_ORDER_WORK,    // ColiPick [count], by expert; then float32 [rows][width]
  COLI_ORDER_FORESEE, // int32 [count][rows] experts that look-ahead has guessed
  COLI_ORDER_PIN,
  COLI_ORDER_REPORT,
  COLI_ORDER_LEAVE,
} ColiOrderKind;

typedef struct {
  int32_t expert, row; // among the rows that are sent
} ColiPick;

// ColiBiases, with each vector's number among the binder's weights. A rank reads them from its own checkpoint.
typedef struct {
  int64_t gate, up, down; // -1 for none
  int64_t up_first, step;
} ColiBiasNumbers;

typedef struct {
  int32_t kind, layer; // the layer's place in the store
  int32_t count, rows;
  int32_t batch_rows;  // WORK: with those that were not sent
  int32_t whole_batch; // FORESEE
  int64_t pin_bytes;
  ColiActivation activation;
  ColiBiasNumbers biases;
} ColiOrder;

// To WORK it is followed by float32 [count][width], unweighted; to REPORT, by a ColiReport and a ColiTier byte for
// every expert. The counts of both are since the rank started.
typedef struct {
  int64_t failed;
  int64_t hits, misses, bytes_read, bytes_read_direct;
} ColiReply;

typedef struct {
  int64_t peak_rss_bytes;
  int64_t predicted, foreseen, prefetched, used;
} ColiReport;

_Static_assert(sizeof(ColiOrder) == 120 && sizeof(ColiReply) == 40, "the planner counts messages of these sizes");
