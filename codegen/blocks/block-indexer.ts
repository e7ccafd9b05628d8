import { defineBlock, Int, kernel, LIMITS, option, struct } from "../index.ts";
import { storeEntries } from "./entries.ts";
import { linear, project } from "./linear.ts";
import { indexerRole, normRole, positionsRole } from "./roles.ts";

const selectKernel = kernel("coli_select_blocks", "attention/select_blocks.h", {
  lists: "int32s",
  indexing: struct("ColiBlockIndexing", {
    q: "floats",
    keys: "state",
    heads: "int",
    tokens: "int",
    keep: "int",
    local: "int",
  }),
});

/** Each of its heads chooses blocks of tokens for its share of the attention's heads, by their best small key. */
export const blockIndexer = defineBlock({
  name: "blockIndexer",
  role: indexerRole,
  options: {
    heads: option.size,
    headDim: option.size,
    /** In a block. */
    tokens: option.size,
    /** Blocks to keep. */
    keep: option.size,
    /** Of those, the latest ones, which are always kept. */
    local: option.int,
    /** Of each query head, and of the key. */
    norm: normRole.option,
    positions: positionsRole.option,
  },
  build(b, { heads, headDim, tokens, keep, local, norm, positions }, { x }) {
    b.require(keep.le(LIMITS.selected), keep, `must be at most ${LIMITS.selected}`);
    b.require(local.le(keep), local, "must be at most", keep);
    const q = b.scratch("indexQ", heads.times(headDim));
    const key = b.scratch("indexKey", headDim);
    project(b, x, [q, linear(b, "index_q_proj", q.width, x.width)], [key, linear(b, "index_k_proj", headDim, x.width)]);
    norm.build(b, { name: "index_q_norm", out: q, x: q, groups: heads, width: headDim });
    norm.build(b, { name: "index_k_norm", out: key, x: key });
    positions.build(b, { x: q, heads, headDim });
    positions.build(b, { x: key, heads: Int.of(1), headDim });
    const keys = storeEntries(b, "index_keys", key);
    const lists = b.scratchOf("int32", "selection", heads.times(keep.times(tokens).plus(1)));
    b.call(selectKernel, { lists, indexing: { q, keys, heads, tokens, keep, local } });
    return { ...lists, lists: heads };
  },
});
