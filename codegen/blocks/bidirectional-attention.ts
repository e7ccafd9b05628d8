import { z } from "zod";
import { defineBlock, kernel, option, type Rows } from "../index.ts";
import { split } from "./elementwise.ts";
import { linear, project } from "./linear.ts";
import { normRole, positionsRole, sublayerRole } from "./roles.ts";

/** COLI_WIDEST_BIDIRECTIONAL_HEAD */
const WIDEST_HEAD = 512;

const attendKernel = kernel("coli_bidirectional_attention", "attention/bidirectional.h", {
  out: "floats",
  q: "floats",
  k: "floats",
  v: "floats",
  by_head: "floats",
  heads: "int",
  head_dim: "int",
});

/** A tower's attention: every row sees every other, and nothing is kept. Its memory is linear in the rows. */
export const bidirectionalAttention = defineBlock({
  name: "bidirectionalAttention",
  role: sublayerRole,
  options: {
    /** The module that holds its tensors. */
    at: option.name,
    /** Of queries, keys and values alike. */
    heads: option.size,
    /** Values in a head; by default a row's, shared out. */
    headDim: option.size.optional(),
    /** Of queries and keys; by default none. */
    positions: positionsRole.option.optional(),
    /** The projections' modules. */
    names: z
      .strictObject({
        query: option.name.default("q_proj"),
        key: option.name.default("k_proj"),
        value: option.name.default("v_proj"),
        output: option.name.default("proj"),
      })
      .prefault({}),
    /** One module that gives the queries, then the keys, then the values, in place of three. */
    fused: option.name.optional(),
    /** All projections have biases. */
    bias: option.bool.prefault(true),
    /** Of each head of queries and keys, in `q_norm` and `k_norm`, ahead of the positions. */
    qkNorm: normRole.option.optional(),
  },
  build(b, o, { out, x }) {
    const { heads, names, bias } = o;
    if (!o.headDim) b.require(x.width.isMultipleOf(heads), x.width, "must be a multiple of", heads);
    const headDim = o.headDim ?? x.width.over(heads);
    b.require(headDim.le(WIDEST_HEAD), headDim, `must be at most ${WIDEST_HEAD}`);
    const width = o.headDim ? heads.times(headDim) : x.width;

    b.within(o.at, () => {
      const [q, k, v] = [b.scratch("q", width), b.scratch("k", width), b.scratch("v", width)];
      // Feed-forwards take the same name, and so share this memory.
      const spare = b.scratch("inner", width.times(o.fused ? 3 : 2));
      const through = (rows: Rows, name: string) => [rows, linear(b, name, rows.width, x.width, bias)] as const;
      if (o.fused) {
        project(b, x, through(spare, o.fused));
        split(b, spare, [q, k, v]);
      } else project(b, x, through(q, names.query), through(k, names.key), through(v, names.value));

      for (const [rows, name] of [
        [q, "q_norm"],
        [k, "k_norm"],
      ] as const) {
        o.qkNorm?.build(b, { name, out: rows, x: rows, groups: heads, width: headDim });
        o.positions?.build(b, { x: rows, heads, headDim });
      }
      b.call(attendKernel, { out: q, q, k, v, by_head: spare, heads, head_dim: headDim });
      project(b, q, [out, linear(b, names.output, out.width, width, bias)]);
    });
  },
});
