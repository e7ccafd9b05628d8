#pragma once

#include "runtime/model/run.h"

// How frequencies are stretched for a longer context, in the order of `SCALINGS` in the rope block.
typedef enum { COLI_ROPE_PLAIN, COLI_ROPE_LINEAR, COLI_ROPE_BANDED, COLI_ROPE_YARN } ColiRopeScaling;

typedef struct {
  double theta;
  int64_t scaling; // a ColiRopeScaling
  double factor;
  int64_t trained_context;
  double slow_turns,
      fast_turns; // turns in the trained context: under the first fully stretched, over the second not at all
  double amplitude;
  int64_t lag;     // a row is rotated as if it came this many tokens earlier
  bool fractional; // YaRN's ramp may begin and end between two pairs
  // With `spatial`, positions are those of places.h. Pairs take turns by time, height and width, until the last two
  // have had these counts; the rest go by time.
  bool spatial;
  int64_t height_pairs, width_pairs;
} ColiRope;

// table[row] = the cosines, then the sines, of the row's position: [rows][dims].
void coli_rope_table(ColiRun *run, float *table, int64_t dims, ColiRope rope) COLI_KERNEL(coli_rope_table);

typedef struct {
  int64_t heads, head_dim;
  int64_t first, dims; // the rotated part of a head
  bool adjacent;       // pairs are neighbours, not the part's two halves
  bool inverse;
} ColiRotation;

// `x` is [rows][heads][head_dim].
void coli_rope(ColiRun *run, float *x, const float *table, ColiRotation rotation) COLI_KERNEL(coli_rope);
