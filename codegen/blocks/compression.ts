// The entries of compressed attention: how groups of tokens become them, and how a row picks among them.
import { z } from "zod";
import { type Builder, defineBlock, type Handle, Int, option, type Rows } from "../index.ts";
import { type CompressionSite, compressionRole } from "./compressed-attention.ts";
import { pool, select, selectionWidth, storeEntries } from "./entries.ts";
import { linear, project, projected, unquantised } from "./linear.ts";

export const indexOption = z.strictObject({ heads: option.size, headDim: option.size, keep: option.size });

/** Rows that complete a group get its entry, from the module "compressor", before its norm and positions. */
export function poolGroups(
  b: Builder,
  x: Rows,
  { width, tokens, overlapped, biased }: { width: Int; tokens: Int; overlapped?: boolean; biased?: boolean },
): Rows {
  const wide = width.times(overlapped ? 2 : 1);
  const [values, gates] = [b.scratch("groupValues", wide), b.scratch("groupGates", wide)];
  project(b, x, [values, linear(b, "wkv", wide, x.width)], [gates, linear(b, "wgate", wide, x.width)]);
  const gateBias = biased ? b.vector({ name: "ape", shape: [tokens, wide] }, { spread: 0.5 }) : undefined;
  return pool(b, "pool", { values, gates, gateBias, tokens, overlapped });
}

/** Gives entries the position of their group's first token, in place, and keeps them. */
export function keepGroups(b: Builder, { positions }: CompressionSite, x: Rows, tokens: Int): Handle<"state"> {
  positions.build(b, { x, heads: Int.of(1), headDim: x.width, lag: tokens.minus(1) });
  return storeEntries(b, "entries", x, tokens);
}

/** What an indexer asks of its keys. */
export function indexQuery(
  b: Builder,
  { x, query, positions }: CompressionSite,
  { heads, headDim }: z.output<typeof indexOption>,
): { q: Rows; weights: Rows; heads: Int } {
  const q = projected(b, query, "indexer.wq_b", "indexQ", heads.times(headDim));
  positions.build(b, { x: q, heads, headDim });
  const weights = b.scratch("indexWeights", heads);
  project(b, x, [weights, unquantised(b, "indexer.weights_proj.weight", heads, x.width)]);
  return { q, weights, heads };
}

/** Every layer pools entries of its own. A row attends them all, or those that an indexer picks. */
export const ownEntries = defineBlock({
  name: "ownEntries",
  role: compressionRole,
  options: {
    /** In a group. */
    tokens: option.size,
    /** These layers have an indexer, which pools its own keys, and their groups overlap. */
    indexed: option.bool,
    index: indexOption,
  },
  build(b, { tokens, indexed, index }, site) {
    const compress = (at: string, width: Int, overlapped: boolean): Handle<"state"> =>
      b.within(at, () => {
        const entry = poolGroups(b, site.x, { width, tokens, overlapped, biased: true });
        site.norm.build(b, { name: "norm", out: entry, x: entry });
        return keepGroups(b, site, entry, tokens);
      });
    b.when(
      indexed,
      () => {
        const keys = compress("indexer.compressor", index.headDim, true);
        const selection = b.scratchOf("int32", "selection", selectionWidth(index.keep));
        select(b, selection, { ...indexQuery(b, site, index), keys, keep: index.keep });
        site.attend(compress("compressor", site.width, true), selection);
      },
      () => site.attend(compress("compressor", site.width, false)),
    );
  },
});
