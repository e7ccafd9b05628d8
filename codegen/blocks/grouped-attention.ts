import { z } from "zod";
import { defineBlock, Float, kernel, LAYOUT, option, struct } from "../index.ts";
import { linear, project } from "./linear.ts";
import { normRole, positionsRole, sublayerRole } from "./roles.ts";

const attentionKernel = kernel("coli_grouped_attention", "attention/grouped.h", {
  out: "floats",
  q: "floats",
  k: "floats",
  v: "floats",
  cache: "state",
  shape: struct("ColiHeads", { heads: "int", kv_heads: "int", head_dim: "int", scale: "float" }),
});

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
    /** Normalises queries and keys before their positions: each head alone, or all heads as one. */
    qkNorm: z.strictObject({ norm: normRole.option, over: z.enum(["head", "all-heads"]) }).optional(),
  },
  build(b, { at, heads, kvHeads, headDim, positions, bias, scale, qkNorm }, { out, x }) {
    b.require(heads.isMultipleOf(kvHeads), heads, "must be a multiple of", kvHeads);
    b.within(at, () => {
      const q = b.scratch("q", heads.times(headDim));
      const k = b.scratch("k", kvHeads.times(headDim));
      const v = b.scratch("v", k.width);
      const attended = b.scratch("attended", q.width);
      const cache = b.tokenState("cache", { values: k.width.times(2 * LAYOUT.pageTokens), tokens: LAYOUT.pageTokens });

      project(
        b,
        x,
        [q, linear(b, "q_proj", q.width, x.width, bias)],
        [k, linear(b, "k_proj", k.width, x.width, bias)],
        [v, linear(b, "v_proj", v.width, x.width, bias)],
      );
      for (const [name, rows, count] of [
        ["q_norm", q, heads],
        ["k_norm", k, kvHeads],
      ] as const) {
        const groups = qkNorm?.over === "head" ? { groups: count, width: headDim } : {};
        qkNorm?.norm.build(b, { name, out: rows, x: rows, ...groups });
        positions.build(b, { x: rows, heads: count, headDim });
      }
      const shape = { heads, kv_heads: kvHeads, head_dim: headDim, scale: scale ?? Float.of(headDim).pow(-0.5) };
      b.call(attentionKernel, { out: attended, q, k, v, cache, shape });
      project(b, attended, [out, linear(b, "o_proj", out.width, attended.width, bias)]);
    });
  },
});
