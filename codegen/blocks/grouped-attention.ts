import { z } from "zod";
import { type Builder, defineBlock, Float, type Int, option, type Rows } from "../index.ts";
import { Mistake } from "../language/mistake.ts";
import { clip, gate, slice, split } from "./elementwise.ts";
import { linear, project, projected } from "./linear.ts";
import { attendAll, attendListed, type Heads } from "./pages.ts";
import { indexerRole, normRole, positionsRole, sublayerRole } from "./roles.ts";

/** Causal attention in which groups of query heads share a key and value head. */
export const groupedAttention = defineBlock({
  name: "groupedAttention",
  role: sublayerRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name,
    /** Of queries. */
    heads: option.size,
    /** Of keys and values. */
    kvHeads: option.size,
    /** Values in a head. */
    headDim: option.size,
    /** Of queries and keys; by default none. */
    positions: positionsRole.option.optional(),
    /** False in the layers that leave `positions` out. */
    hasPositions: option.bool.prefault(true),
    /** The projections' modules. */
    names: z
      .strictObject({
        query: option.name.default("q_proj"),
        key: option.name.default("k_proj"),
        value: option.name.default("v_proj"),
        output: option.name.default("o_proj"),
      })
      .prefault({}),
    /** One module that gives the queries, then the keys, then the values, in place of three. */
    fused: option.name.optional(),
    /** The projections have biases. */
    bias: option.bool.prefault(false),
    /** The output projection has one; by default as `bias`. */
    outputBias: option.bool.optional(),
    /** Of the scores; by default 1 / sqrt(headDim). */
    scale: option.float.optional(),
    /** If positive, a score becomes cap × tanh(score / cap). */
    scoreCap: option.float.optional(),
    /** If positive, a query sees only this many tokens, its own included. */
    window: option.int.prefault(0),
    /** A tensor with a score for each head, which takes a share of the softmax but adds no value. */
    sinks: option.name.optional(),
    /** If positive, queries, keys and values are held within ±clip before they get their positions. */
    clip: option.float.prefault(0),
    /** `q_proj` also gives a sigmoid gate for the output: each head's query, then its gate. */
    gated: z.boolean().default(false),
    /** A module of its own that gives such a gate. */
    gateAt: option.name.optional(),
    /** Normalises queries and keys. */
    qkNorm: z
      .strictObject({
        norm: normRole.option,
        /** Each head alone, or all heads as one. */
        over: z.enum(["head", "all-heads"]),
        /** The modules for queries and keys. */
        names: z.tuple([option.name, option.name]).default(["q_norm", "k_norm"]),
        /** False where the checkpoint has no such norms. */
        when: option.bool.prefault(true),
        /** They follow the positions rather than precede them. */
        afterPositions: option.bool.prefault(false),
      })
      .optional(),
    /** Only the tokens that it lists are attended. Its tensors lie under `at`. */
    indexer: indexerRole.option.optional(),
  },
  build(b, o, { out, x }) {
    const { heads, kvHeads, headDim, names, bias, qkNorm } = o;
    b.require(heads.isMultipleOf(kvHeads), heads, "must be a multiple of", kvHeads);
    if (o.indexer && (o.window.constant !== 0 || o.sinks || o.scoreCap))
      throw new Mistake("indexer", "can't go with a window, sinks or a scoreCap");

    const prepare = (rows: Rows, count: Int, side: 0 | 1): void => {
      const normalise = (late: boolean): void => {
        if (!qkNorm) return;
        const groups = qkNorm.over === "head" ? { groups: count, width: headDim } : {};
        b.when(qkNorm.when.and(late ? qkNorm.afterPositions : qkNorm.afterPositions.not()), () =>
          qkNorm.norm.build(b, { name: qkNorm.names[side], out: rows, x: rows, ...groups }),
        );
      };
      normalise(false);
      clip(b, rows, o.clip);
      b.when(o.hasPositions, () => o.positions?.build(b, { x: rows, heads: count, headDim }));
      normalise(true);
    };

    b.within(o.at, () => {
      const q = b.scratch("q", heads.times(headDim));
      const queries = o.gated ? b.scratch("qAndGate", q.width.times(2)) : q;
      const k = b.scratch("k", kvHeads.times(headDim));
      const v = b.scratch("v", k.width);
      const attended = b.scratch("attended", q.width);

      const through = (rows: Rows, name: string) => [rows, linear(b, name, rows.width, x.width, bias)] as const;
      if (o.fused) {
        const all = projected(b, x, o.fused, "qkv", queries.width.plus(k.width.times(2)), bias);
        split(b, all, [queries, k, v]);
      } else project(b, x, through(queries, names.query), through(k, names.key), through(v, names.value));
      if (o.gated) slice(b, q, queries, { groups: heads, count: headDim });
      prepare(q, heads, 0);
      prepare(k, kvHeads, 1);
      clip(b, v, o.clip);

      const shape = { heads, kv_heads: kvHeads, head_dim: headDim, scale: o.scale ?? Float.of(headDim).pow(-0.5) };
      const site = { out: attended, q, k, v, shape };
      if (o.indexer) attendListed(b, site, o.indexer.build(b, { x, query: x }));
      else attendWithin(b, site, o);

      if (o.gated) {
        slice(b, q, queries, { groups: heads, count: headDim, from: headDim });
        gate(b, attended, q);
      }
      if (o.gateAt) gate(b, attended, projected(b, x, o.gateAt, "opening", attended.width));
      project(b, attended, [out, linear(b, names.output, out.width, attended.width, o.outputBias ?? bias)]);
    });
  },
});

function attendWithin(
  b: Builder,
  site: Heads,
  o: { window: Int; sinks?: string | undefined; scoreCap?: Float | undefined },
): void {
  const sinks = o.sinks ? b.vector({ name: o.sinks, shape: [site.shape.heads] }, { spread: 1 }) : undefined;
  const scores = { sinks, cap: o.scoreCap };
  b.when(
    o.window.gt(0),
    () => attendAll(b, site, { ...scores, window: o.window }),
    () => attendAll(b, site, scores),
  );
}
