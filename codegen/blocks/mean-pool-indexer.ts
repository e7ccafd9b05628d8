import { defineBlock, Int, option } from "../index.ts";
import { slice } from "./elementwise.ts";
import { pool, select, selectionWidth, storeEntries } from "./entries.ts";
import { projected } from "./linear.ts";
import { indexerRole, normRole, positionsRole } from "./roles.ts";

/** Chooses pools of tokens to attend by the mean of their small keys. The open pool is always attended. */
export const meanPoolIndexer = defineBlock({
  name: "meanPoolIndexer",
  role: indexerRole,
  options: {
    at: option.name,
    heads: option.size,
    headDim: option.size,
    /** Tokens to keep, and tokens in a pool. */
    keep: option.size,
    pool: option.size,
    /** Of each query head, and of a pool's key. */
    norm: normRole.option,
    /** A pool has the position of its first token. */
    positions: positionsRole.option,
  },
  build(b, { at, heads, headDim, keep: keptTokens, pool: tokens, norm, positions }, { x }) {
    b.require(keptTokens.isMultipleOf(tokens), keptTokens, "must be a multiple of", tokens);
    const keep = keptTokens.over(tokens);
    const selection = b.scratchOf("int32", "selection", selectionWidth(keep, tokens));
    b.within(at, () => {
      const both = projected(b, x, "index_qk_proj", "indexQAndKey", heads.plus(1).times(headDim));
      const [q, values] = [b.scratch("indexQ", heads.times(headDim)), b.scratch("indexKey", headDim)];
      slice(b, q, both, { count: q.width });
      slice(b, values, both, { count: headDim, from: q.width });
      norm.build(b, { name: "q_layernorm", out: q, x: q, groups: heads, width: headDim });
      positions.build(b, { x: q, heads, headDim });
      const key = pool(b, "pool", { values, tokens });
      norm.build(b, { name: "k_layernorm", out: key, x: key });
      positions.build(b, { x: key, heads: Int.of(1), headDim, lag: tokens.minus(1) });
      select(b, selection, { q, keys: storeEntries(b, "index_keys", key, tokens), heads, keep, asTokens: true });
    });
    return selection;
  },
});
