import { defineBlock, Int, layer, option } from "../index.ts";
import { pool, select, selectAll, selectionWidth, storeEntries } from "./entries.ts";
import { project, projected, unquantised } from "./linear.ts";
import { indexerRole, normRole, positionsRole } from "./roles.ts";

/** Chooses the tokens to attend by small keys, one for each token or for each gated pool of tokens. */
export const tokenIndexer = defineBlock({
  name: "tokenIndexer",
  role: indexerRole,
  options: {
    at: option.name,
    heads: option.size,
    headDim: option.size,
    /** Tokens to keep. */
    keep: option.size,
    keyNorm: normRole.option,
    positions: positionsRole.option.optional(),
    /** Tokens in a pool. The open pool is always attended. */
    pool: option.size.optional(),
    /** Such a layer has no indexer of its own, and attends what the layer before it did. */
    reuses: option.bool.prefault(false),
    /** A checkpoint with this tensor of the attention may lack the indexer, if its context has no tokens to drop. */
    optionalBeside: option.name.optional(),
  },
  build(b, o, { x, query }) {
    const { heads, headDim, pool: tokens = Int.of(1) } = o;
    const keep = o.keep.over(tokens);
    const selection = b.beforeLayers("selection", [keep, tokens], () =>
      b.scratchOf("int32", "selection", selectionWidth(keep, tokens)),
    );
    b.require(layer.gt(0).or(o.reuses.not()), "the first layer can't reuse a selection");
    const index = (): void =>
      b.within(o.at, () => {
        const q = projected(b, query, "wq_b", "indexQ", heads.times(headDim));
        let key = projected(b, x, "wk", "indexKey", headDim);
        o.keyNorm.build(b, { name: "k_norm", out: key, x: key });
        o.positions?.build(b, { x: q, heads, headDim });
        o.positions?.build(b, { x: key, heads: Int.of(1), headDim });
        const weights = b.scratch("indexWeights", heads);
        project(b, x, [weights, unquantised(b, "weights_proj.weight", heads, x.width)]);
        if (o.pool) {
          const gates = b.scratch("indexGates", headDim);
          project(b, x, [gates, unquantised(b, "index_kpool_compress_gate", headDim, x.width)]);
          const gateBias = b.vector({ name: "index_kpool_compress_ape", shape: [tokens, headDim] }, { spread: 0.5 });
          key = pool(b, "pool", { values: key, gates, gateBias, tokens });
        }
        select(b, selection, {
          q,
          weights,
          keys: storeEntries(b, "index_keys", key, tokens),
          heads,
          keep,
          asTokens: true,
        });
      });
    const keepAll = (): void => {
      b.limitContext(keep.times(tokens), "the checkpoint has no indexer, which a context past", o.keep, "needs");
      selectAll(b, selection);
    };
    b.when(o.reuses.not(), () => {
      const lacking = o.optionalBeside
        ? b.hasTensor(o.optionalBeside).and(b.hasTensor(`${o.at}.wk.weight`).not())
        : false;
      b.when(lacking, keepAll, index);
    });
    return selection;
  },
});
