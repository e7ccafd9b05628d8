import {
  count,
  defineBlock,
  type FlagField,
  Float,
  flag,
  Int,
  type IntField,
  int,
  kernel,
  option,
  type Rows,
  struct,
} from "../index.ts";
import { gate, slice } from "./elementwise.ts";
import { attendShared, storeEntries } from "./entries.ts";
import { linear, project, projected } from "./linear.ts";
import { indexerRole, normRole, positionsRole, sublayerRole } from "./roles.ts";

const latentStruct = struct("ColiLatent", {
  up: "matrix",
  heads: "int",
  key_dim: "int",
  value_dim: "int",
  slice: "int",
});
const queriesKernel = kernel("coli_latent_queries", "attention/latent.h", {
  out: "floats",
  q: "floats",
  latent: latentStruct,
});
const valuesKernel = kernel("coli_latent_values", "attention/latent.h", {
  out: "floats",
  attended: "floats",
  latent: latentStruct,
});

/** Attention whose keys and values are projections of one small latent a token. Only the latent is cached. */
export const latentAttention = defineBlock({
  name: "latentAttention",
  role: sublayerRole,
  options: {
    at: option.name,
    heads: option.size,
    /** 0 projects queries in one step. */
    queryRank: option.int,
    rank: option.size,
    keyDim: option.size,
    /** Values of a key that bypass the latent and are shared by all heads. `positions` rotates a head's end. */
    slice: option.int,
    valueDim: option.size,
    /** Of the projections into the low ranks, and of the output. */
    bias: option.bool.prefault(false),
    /** Of both low ranks. */
    norm: normRole.option,
    positions: positionsRole.option.optional(),
    indexer: indexerRole.option.optional(),
    /** A factor on the scores, beside 1 / sqrt(keyDim + slice). */
    scoreGain: option.float.optional(),
    /** A sigmoid of `g_proj` gates the heads' output. */
    gated: option.bool.prefault(false),
  },
  build(b, o, { out, x }) {
    const { heads, rank, keyDim, valueDim, norm } = o;
    const headDim = keyDim.plus(o.slice);
    const scale = Float.of(headDim).pow(-0.5);
    b.within(o.at, () => {
      const q = b.scratch("q", heads.times(headDim));
      let query: Rows = x;
      b.when(
        o.queryRank.gt(0),
        () => {
          query = projected(b, x, "q_a_proj", "query", o.queryRank, o.bias);
          norm.build(b, { name: "q_a_layernorm", out: query, x: query });
          project(b, query, [q, linear(b, "q_b_proj", q.width, query.width)]);
        },
        () => project(b, x, [q, linear(b, "q_proj", q.width, x.width)]),
      );
      const entry = projected(b, x, "kv_a_proj_with_mqa", "entry", rank.plus(o.slice), o.bias);
      const normed = b.scratch("latent", rank);
      slice(b, normed, entry, { count: rank });
      norm.build(b, { name: "kv_a_layernorm", out: normed, x: normed });
      slice(b, entry, normed, { count: rank });
      o.positions?.build(b, { x: q, heads, headDim });
      o.positions?.build(b, { x: entry, heads: Int.of(1), headDim: entry.width });
      const cache = storeEntries(b, "latents", entry);

      if (o.indexer) b.require(o.queryRank.gt(0), o.queryRank, "is missing, and the indexer needs it");
      const selection = o.indexer?.build(b, { x, query });
      // Half of it is read transposed, which the integer layouts can't be.
      const up = b.matrix(
        { name: "kv_b_proj.weight", shape: [heads.times(keyDim.plus(valueDim)), rank] },
        { precision: "floats" },
      );
      const latent = { up, heads, key_dim: keyDim, value_dim: valueDim, slice: o.slice };
      const absorbed = b.scratch("absorbed", heads.times(entry.width));
      const mixed = b.scratch("mixed", heads.times(rank));
      const attended = b.scratch("attended", heads.times(valueDim));
      b.call(queriesKernel, { out: absorbed, q, latent });
      attendShared(b, mixed, absorbed, {
        heads,
        keyWidth: entry.width,
        valueWidth: rank,
        scale: o.scoreGain ? scale.times(o.scoreGain) : scale,
        cache,
        selection,
      });
      b.call(valuesKernel, { out: attended, attended: mixed, latent });
      b.when(o.gated, () => gate(b, attended, projected(b, x, "g_proj", "opening", attended.width)));
      project(b, attended, [out, linear(b, "o_proj", out.width, attended.width, o.bias)]);
    });
  },
});

/** The sizes and bias of `latentAttention`, under their usual keys. */
export function latentConfig(): Record<"heads" | "queryRank" | "rank" | "keyDim" | "slice" | "valueDim", IntField> & {
  bias: FlagField;
} {
  return {
    heads: count("num_attention_heads"),
    queryRank: int("q_lora_rank").default(0),
    rank: count("kv_lora_rank"),
    keyDim: count("qk_nope_head_dim"),
    slice: count("qk_rope_head_dim").atLeast(0),
    valueDim: count("v_head_dim"),
    bias: flag("attention_bias"),
  };
}
