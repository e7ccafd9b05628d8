import { z } from "zod";
import {
  type BlockOf,
  type Builder,
  defineBlock,
  defineRole,
  Float,
  type Handle,
  Int,
  kernel,
  option,
  type Rows,
} from "../index.ts";
import { packedGroups } from "./each-group.ts";
import { attendShared } from "./entries.ts";
import { linear, project, projected } from "./linear.ts";
import { normalise } from "./rms-norm.ts";
import { normRole, positionsRole, sublayerRole } from "./roles.ts";

const diagonalKernel = kernel("coli_diagonal", "matmul/diagonal.h", {
  out: "floats",
  in: "floats",
  matrix: "matrix",
  groups: "int",
  packed: "bytes",
});

export interface CompressionSite {
  readonly x: Rows;
  /** The attention's low-rank query. */
  readonly query: Rows;
  /** Of an entry. */
  readonly width: Int;
  readonly norm: BlockOf<typeof normRole>;
  readonly positions: BlockOf<typeof positionsRole>;
  /** Attends the window and these entries. Every path through the block calls it once. */
  attend(cache: Handle<"state">, selection?: Rows<"int32">): void;
}

/** Keeps entries that each stand for a group of tokens, and says which of them a row attends. */
export const compressionRole = defineRole<CompressionSite>()("compression");

/** Each of `groups` parts of `x` goes through its own `rank` rows of module `name`. */
function projectGroups(b: Builder, x: Rows, name: string, groups: Int, rank: Int): Rows {
  b.require(x.width.isMultipleOf(groups), x.width, "must be a multiple of", groups);
  const columns = x.width.over(groups);
  const packed = packedGroups(b, groups, columns);
  const out = b.scratch("groups", groups.times(rank));
  b.call(diagonalKernel, { out, in: x, matrix: linear(b, name, out.width, columns).matrix, groups, packed });
  return out;
}

/**
 * Attention over a window of tokens, a sink and, in some layers, compressed entries of all the context. One vector is
 * every head's key and value, so its positions are taken back out of the result.
 */
export const compressedAttention = defineBlock({
  name: "compressedAttention",
  role: sublayerRole,
  options: {
    at: option.name,
    heads: option.size,
    headDim: option.size,
    queryRank: option.size,
    /** The output goes through a low rank, for each group of heads alone. */
    outGroups: option.size,
    outRank: option.size,
    window: option.size,
    norm: normRole.option,
    /** If given, each head of the query is normalised, with no gain. */
    queryEps: option.float.optional(),
    positions: positionsRole.option,
    /** These layers have entries, and positions of their own. */
    compressed: z
      .strictObject({ when: option.bool, use: compressionRole.option, positions: positionsRole.option })
      .optional(),
    /** What the descriptor needs of the config, in each layer. */
    requires: z.array(z.strictObject({ that: option.bool, message: z.string() })).default([]),
  },
  build(b, o, { out, x }) {
    const { heads, headDim, norm, compressed } = o;
    for (const { that, message } of o.requires) b.require(that, message);
    b.within(o.at, () => {
      const [query, key] = [b.scratch("query", o.queryRank), b.scratch("key", headDim)];
      project(b, x, [query, linear(b, "wq_a", o.queryRank, x.width)], [key, linear(b, "wkv", headDim, x.width)]);
      norm.build(b, { name: "q_norm", out: query, x: query });
      norm.build(b, { name: "kv_norm", out: key, x: key });
      const q = projected(b, query, "wq_b", "q", heads.times(headDim));
      if (o.queryEps) normalise(b, q, q, o.queryEps, heads);

      const attended = b.scratch("attended", q.width);
      const keys = {
        heads,
        keyWidth: headDim,
        valueWidth: headDim,
        scale: Float.of(headDim).pow(-0.5),
        window: { rows: key, tokens: o.window },
        sinks: b.vector({ name: "attn_sink", shape: [heads] }, { spread: 1 }),
      };
      const rotated = (positions: BlockOf<typeof positionsRole>, attend: () => void) => (): void => {
        positions.build(b, { x: q, heads, headDim });
        positions.build(b, { x: key, heads: Int.of(1), headDim });
        attend();
        positions.build(b, { x: attended, heads, headDim, inverse: true });
      };
      const attend = (cache?: Handle<"state">, selection?: Rows<"int32">): void =>
        attendShared(b, attended, q, { ...keys, cache, selection });
      const windowOnly = rotated(o.positions, attend);
      if (compressed) {
        const { when, use, positions } = compressed;
        const site = { x, query, width: headDim, norm, positions, attend };
        b.when(
          when,
          rotated(positions, () => use.build(b, site)),
          windowOnly,
        );
      } else windowOnly();
      const groups = projectGroups(b, attended, "wo_a", o.outGroups, o.outRank);
      project(b, groups, [out, linear(b, "wo_b", out.width, groups.width)]);
    });
  },
});
