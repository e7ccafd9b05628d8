// The gated delta rule. Each value head keeps a matrix S, [key_dim][value_dim], and for every token:
//
//   S *= decay        S += k (beta (v - k S))        out = q S
//
// Prefill runs this same recurrence, a token at a time, so every chunk size gives the same bits.
#pragma once

#include "runtime/model/run.h"

typedef struct {
  float *q, *k;            // [rows][key_heads][key_dim]; overwritten, as are `decay` and `beta`
  const float *v;          // [rows][value_heads][value_dim]
  float *decay;            // [rows][value_heads], by [key_dim] if `by_channel`; before its activation
  float *beta;             // [rows][value_heads], before its sigmoid
  const float *log_rate;   // [value_heads]
  const float *decay_bias; // one for each value of a row of `decay`
  const ColiState *state;
  int64_t key_heads, value_heads, key_dim, value_dim;
  bool by_channel;
  double lower_bound; // log decay = lower_bound x sigmoid(rate z) if negative, else -rate x softplus(z)
} ColiDelta;

void coli_delta_rule(ColiRun *run, float *out, ColiDelta delta) COLI_KERNEL(coli_delta_rule);
