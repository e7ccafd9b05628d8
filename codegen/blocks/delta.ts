// Linear attention by the gated delta rule, in its two published forms.
import { z } from "zod";
import { type Builder, defineBlock, type Int, kernel, option, type Rows, struct } from "../index.ts";
import { convolve } from "./convolution.ts";
import { gate, slice, split } from "./elementwise.ts";
import { linear, project, projected, unquantised } from "./linear.ts";
import { normRole, sublayerRole } from "./roles.ts";

const deltaKernel = kernel("coli_delta_rule", "recurrent/delta.h", {
  out: "floats",
  delta: struct("ColiDelta", {
    q: "floats",
    k: "floats",
    v: "floats",
    decay: "floats",
    beta: "floats",
    log_rate: "vector",
    decay_bias: "vector",
    state: "state",
    key_heads: "int",
    value_heads: "int",
    key_dim: "int",
    value_dim: "int",
    by_channel: "bool?",
    lower_bound: "float?",
  }),
});

// Synthetic decays are slow, so that a case depends on the tokens far back.
const RATE = { mean: -1, spread: 0.5 };
const DECAY_BIAS = { mean: -1.5, spread: 0.5 };

/** Fills `qkv`, `opening`, `decay` and `beta` from two projections. `q`, `k` and `v` are overwritten. */
function projectPacked(
  b: Builder,
  x: Rows,
  keyHeads: Int,
  { q, k, v, qkv, opening, decay, beta }: Record<"q" | "k" | "v" | "qkv" | "opening" | "decay" | "beta", Rows>,
): void {
  const wide = b.scratch("qkvz", qkv.width.plus(opening.width));
  const narrow = b.scratch("betaAndDecay", beta.width.times(2));
  project(
    b,
    x,
    [wide, linear(b, "in_proj_qkvz", wide.width, x.width)],
    [narrow, unquantised(b, "in_proj_ba.weight", narrow.width, x.width)],
  );
  split(b, wide, [q, k, v, opening], keyHeads);
  split(b, narrow, [beta, decay], keyHeads);
  slice(b, qkv, q, { count: q.width });
  slice(b, qkv, k, { count: k.width, to: q.width });
  slice(b, qkv, v, { count: v.width, to: q.width.times(2) });
}

/** Gated DeltaNet: one decay for each head, and one projection and convolution for queries, keys and values. */
export const headDecayDelta = defineBlock({
  name: "headDecayDelta",
  role: sublayerRole,
  options: {
    at: option.name,
    keyHeads: option.size,
    valueHeads: option.size,
    keyDim: option.size,
    valueDim: option.size,
    taps: option.size,
    /** Of each head's output, which is then gated by a SiLU or else a sigmoid. */
    norm: normRole.option,
    siluGate: option.bool,
    /** `in_proj_qkvz` and `in_proj_ba` replace the four projections, with their outputs grouped by key head. */
    packed: z.boolean().default(false),
  },
  build(b, { at, keyHeads, valueHeads, keyDim, valueDim, taps, norm, siluGate, packed }, { out, x }) {
    b.require(valueHeads.isMultipleOf(keyHeads), valueHeads, "must be a multiple of", keyHeads);
    b.within(at, () => {
      const q = b.scratch("q", keyHeads.times(keyDim));
      const k = b.scratch("k", q.width);
      const v = b.scratch("v", valueHeads.times(valueDim));
      const qkv = b.scratch("qkv", q.width.times(2).plus(v.width));
      const mixed = b.scratch("convolved", qkv.width);
      const opening = b.scratch("opening", v.width);
      const [decay, beta] = [b.scratch("decay", valueHeads), b.scratch("beta", valueHeads)];
      if (packed) projectPacked(b, x, keyHeads, { q, k, v, qkv, opening, decay, beta });
      else
        project(
          b,
          x,
          [qkv, linear(b, "in_proj_qkv", qkv.width, x.width)],
          [opening, linear(b, "in_proj_z", v.width, x.width)],
          [decay, unquantised(b, "in_proj_a.weight", valueHeads, x.width)],
          [beta, unquantised(b, "in_proj_b.weight", valueHeads, x.width)],
        );
      convolve(b, "conv1d", mixed, qkv, { taps, silu: true });
      slice(b, q, mixed, { count: q.width });
      slice(b, k, mixed, { count: k.width, from: q.width });
      slice(b, v, mixed, { count: v.width, from: q.width.times(2) });

      const attended = b.scratch("attended", v.width);
      const learned = {
        log_rate: b.vector({ name: "A_log", shape: [valueHeads] }, RATE),
        decay_bias: b.vector({ name: "dt_bias", shape: [valueHeads] }, DECAY_BIAS),
        state: b.sequenceState("memory", v.width.times(keyDim)),
      };
      const shape = { key_heads: keyHeads, value_heads: valueHeads, key_dim: keyDim, value_dim: valueDim };
      b.call(deltaKernel, { out: attended, delta: { q, k, v, decay, beta, ...learned, ...shape } });
      norm.build(b, { name: "norm", out: attended, x: attended, groups: valueHeads, width: valueDim });
      gate(b, attended, opening, siluGate);
      project(b, attended, [out, linear(b, "out_proj", out.width, v.width)]);
    });
  },
});

function lowRank(b: Builder, x: Rows, prefix: string, out: Rows, rank: Int): void {
  b.releasing(() => {
    const narrow = projected(b, x, `${prefix}_a_proj`, "narrow", rank);
    project(b, narrow, [out, linear(b, `${prefix}_b_proj`, out.width, rank)]);
  });
}

/** KDA: a decay for each channel of a key, and a projection and convolution each for queries, keys and values. */
export const channelDecayDelta = defineBlock({
  name: "channelDecayDelta",
  role: sublayerRole,
  options: {
    at: option.name,
    heads: option.size,
    headDim: option.size,
    taps: option.size,
    /** Of each head's output, which is then gated by a sigmoid. */
    norm: normRole.option,
    /** Of the log decay, if negative. */
    lowerBound: option.float.optional(),
    fullRankGate: option.bool.prefault(false),
    /** The shape of `A_log`, whose first values are the heads'; by default [heads]. */
    rateShape: z.array(option.size).min(1).optional(),
  },
  build(b, { at, heads, headDim, taps, norm, lowerBound, fullRankGate, rateShape }, { out, x }) {
    b.within(at, () => {
      const width = heads.times(headDim);
      const parts = ["q", "k", "v"].map((name) => ({
        name,
        raw: b.scratch(`${name}Raw`, width),
        rows: b.scratch(name, width),
      }));
      const beta = b.scratch("beta", heads);
      const projections = parts.map(({ name, raw }) => [raw, linear(b, `${name}_proj`, width, x.width)] as const);
      project(b, x, ...projections, [beta, unquantised(b, "b_proj.weight", heads, x.width)]);
      for (const { name, raw, rows } of parts) convolve(b, `${name}_conv1d`, rows, raw, { taps, silu: true });
      const [decay, opening] = [b.scratch("decay", width), b.scratch("opening", width)];
      lowRank(b, x, "f", decay, headDim);
      b.when(
        fullRankGate,
        () => project(b, x, [opening, linear(b, "g_proj", width, x.width)]),
        () => lowRank(b, x, "g", opening, headDim),
      );

      const attended = b.scratch("attended", width);
      const [q, k, v] = parts.map(({ rows }) => rows) as [Rows, Rows, Rows];
      const rates = (rateShape ?? [heads]).reduce((size, next) => size.times(next));
      b.require(heads.le(rates), "A_log must have a value for each of", heads);
      const learned = {
        log_rate: b.vector({ name: "A_log", shape: rateShape ?? [heads] }, RATE),
        decay_bias: b.vector({ name: "dt_bias", shape: [width] }, DECAY_BIAS),
        state: b.sequenceState("memory", width.times(headDim)),
      };
      const shape = {
        key_heads: heads,
        value_heads: heads,
        key_dim: headDim,
        value_dim: headDim,
        by_channel: true,
        lower_bound: lowerBound,
      };
      b.call(deltaKernel, { out: attended, delta: { q, k, v, decay, beta, ...learned, ...shape } });
      norm.build(b, { name: "o_norm", out: attended, x: attended, groups: heads, width: headDim });
      gate(b, attended, opening);
      project(b, attended, [out, linear(b, "o_proj", out.width, width)]);
    });
  },
});
