import { z } from "zod";
import { defineBlock, Float, option, type Rows } from "../index.ts";
import { convolve } from "./convolution.ts";
import { linear, project } from "./linear.ts";
import { attendAll } from "./pages.ts";
import { normRole, sublayerRole } from "./roles.ts";

/**
 * Grouped attention that rotates nothing: each query mixes learned profiles into a bias for each distance, and keys
 * and values gain a short convolution of themselves. Scores are scaled by 1 / headDim.
 */
export const distanceAttention = defineBlock({
  name: "distanceAttention",
  role: sublayerRole,
  options: {
    at: option.name,
    heads: option.size,
    kvHeads: option.size,
    headDim: option.size,
    /** Of each head's query and key. */
    norm: normRole.option,
    taps: option.size,
    /** How many profiles there are, and how many distances they cover. */
    rank: option.size,
    extent: option.size,
    /** Tokens that a query sees, its own included; by default all. */
    window: option.size.optional(),
    /** Past token `floor`, unless that is 0, the scores of the n-th grow by 1 + gain × log(n / floor). */
    logScale: z.strictObject({ floor: option.float, gain: option.float }).optional(),
  },
  build(b, { at, heads, kvHeads, headDim, norm, taps, rank, extent, window, logScale }, { out, x }) {
    b.require(heads.isMultipleOf(kvHeads), heads, "must be a multiple of", kvHeads);
    b.within(at, () => {
      const q = b.scratch("q", heads.times(headDim));
      const k = b.scratch("k", kvHeads.times(headDim));
      const v = b.scratch("v", k.width);
      const plainK = b.scratch("plainK", k.width);
      const plainV = b.scratch("plainV", k.width);
      const coefficients = b.scratch("coefficients", heads.times(rank));
      const attended = b.scratch("attended", q.width);

      const through = (rows: Rows, name: string) => [rows, linear(b, name, rows.width, x.width)] as const;
      project(
        b,
        x,
        through(q, "wq_du"),
        through(plainK, "wk_dv"),
        through(plainV, "wv_dv"),
        through(coefficients, "wr_du"),
      );
      convolve(b, "k_sconv", k, plainK, { taps, addInput: true });
      convolve(b, "v_sconv", v, plainV, { taps, addInput: true });
      norm.build(b, { name: "q_norm", out: q, x: q, groups: heads, width: headDim });
      norm.build(b, { name: "k_norm", out: k, x: k, groups: kvHeads, width: headDim });

      const profiles = b.vector({ name: "rel_logits_proj.proj", shape: [rank, extent] }, { spread: 0.5 });
      const shape = { heads, kv_heads: kvHeads, head_dim: headDim, scale: Float.of(1).over(headDim) };
      const growth = { log_floor: logScale?.floor, log_gain: logScale?.gain };
      attendAll(b, { out: attended, q, k, v, shape }, { window, coefficients, profiles, rank, extent, ...growth });
      project(b, attended, [out, linear(b, "wo_ud", out.width, attended.width)]);
    });
  },
});
