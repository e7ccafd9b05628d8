// Which files a converted model has, and where each tensor lies in them. No weights are read.
#pragma once

#include "runtime/model/engine.h"

typedef struct {
  const ColiSource *quantised; // one of these two
  const ColiTensor *copied;
  int64_t bytes;
  bool follows; // it belongs to the same expert or matrix as the item before it, and stays behind that
} ColiOutputItem;

// A shard, or the index, which is all head.
typedef struct {
  char name[80];
  COLI_ARRAY(char) head;
  int64_t first, count; // of the items
  int64_t bytes;        // with the head
} ColiOutputFile;

typedef struct {
  COLI_ARRAY(ColiOutputItem) items;
  COLI_ARRAY(ColiOutputFile) files;
  int64_t tensor_bytes;
} ColiOutputLayout;

// A shard has at most `shard_bytes` of tensors, unless one expert or matrix alone has more. Free it after a failure
// too.
bool coli_layout_plan(ColiOutputLayout *layout, ColiEngine *engine, int64_t shard_bytes, ColiError *error);
void coli_layout_free(ColiOutputLayout *layout);
