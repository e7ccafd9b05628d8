#pragma once

#include <stdio.h>

#include "runtime/model/engine.h"

// Writes what an inspected engine would load into `folder`, a band of rows at a time. It holds a lock on the folder
// until `input` ends. A position counts bytes through all the files in order, and writing can start at any.
//
//   out  FILE name bytes                  for each file
//   out  LAYOUT tensor_bytes=N digest=X   the digest is of the files' headers
//   in   START position                   the files hold exactly the bytes before it. Without this, nothing is written.
//   out  WRITTEN position
//   out  FLUSHED position                 the disk has the bytes before it
//
// With `shard_bytes` 0, there is one shard.
bool coli_convert(ColiEngine *engine, const char *folder, int64_t shard_bytes, FILE *input, FILE *output,
                  ColiError *error);
