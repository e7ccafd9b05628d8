import { z } from "zod";
import { defineBlock, Float, option } from "../index.ts";
import { gate, slice } from "./elementwise.ts";
import { linear, project } from "./linear.ts";
import { attendAll, attendListed } from "./pages.ts";
import { indexerRole, normRole, positionsRole, sublayerRole } from "./roles.ts";

/** Causal attention in which groups of query heads share a key and value head. */
export const groupedAttention = defineBlock({
  name: "groupedAttention",
  role: sublayerRole,
  options: {
    at: option.name,
    heads: option.size,
    kvHeads: option.size,
    headDim: option.size,
    positions: positionsRole.option,
    /** Of all four projections. */
    bias: option.bool.prefault(false),
    /** Of the scores; by default 1 / sqrt(headDim). */
    scale: option.float.optional(),
    /** `q_proj` also gives a sigmoid gate for the output: each head's query, then its gate. */
    gated: z.boolean().default(false),
    /** Normalises queries and keys before their positions: each head alone, or all heads as one. */
    qkNorm: z.strictObject({ norm: normRole.option, over: z.enum(["head", "all-heads"]) }).optional(),
    /** Only the tokens that it lists are attended. Its tensors lie under `at`. */
    indexer: indexerRole.option.optional(),
  },
  build(b, { at, heads, kvHeads, headDim, positions, bias, scale, gated, qkNorm, indexer }, { out, x }) {
    b.require(heads.isMultipleOf(kvHeads), heads, "must be a multiple of", kvHeads);
    b.within(at, () => {
      const q = b.scratch("q", heads.times(headDim));
      const queries = gated ? b.scratch("qAndGate", q.width.times(2)) : q;
      const k = b.scratch("k", kvHeads.times(headDim));
      const v = b.scratch("v", k.width);
      const attended = b.scratch("attended", q.width);

      project(
        b,
        x,
        [queries, linear(b, "q_proj", queries.width, x.width, bias)],
        [k, linear(b, "k_proj", k.width, x.width, bias)],
        [v, linear(b, "v_proj", v.width, x.width, bias)],
      );
      if (gated) slice(b, q, queries, { groups: heads, count: headDim });
      for (const [name, rows, count] of [
        ["q_norm", q, heads],
        ["k_norm", k, kvHeads],
      ] as const) {
        const groups = qkNorm?.over === "head" ? { groups: count, width: headDim } : {};
        qkNorm?.norm.build(b, { name, out: rows, x: rows, ...groups });
        positions.build(b, { x: rows, heads: count, headDim });
      }
      const shape = { heads, kv_heads: kvHeads, head_dim: headDim, scale: scale ?? Float.of(headDim).pow(-0.5) };
      const site = { out: attended, q, k, v, shape };
      if (indexer) attendListed(b, site, indexer.build(b, { x, query: x }));
      else attendAll(b, site);
      if (gated) {
        slice(b, q, queries, { groups: heads, count: headDim, from: headDim });
        gate(b, attended, q);
      }
      project(b, attended, [out, linear(b, "o_proj", out.width, attended.width, bias)]);
    });
  },
});
