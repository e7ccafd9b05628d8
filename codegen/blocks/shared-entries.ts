import { z } from "zod";
import { defineBlock, type Handle, type Int, IntsField, LIMITS, layer, option, type Rows } from "../index.ts";
import { compressionRole } from "./compressed-attention.ts";
import { indexOption, indexQuery, keepGroups, poolGroups } from "./compression.ts";
import { select, selectionWidth } from "./entries.ts";
import { linear, project, projected } from "./linear.ts";

const list = z.instanceof(IntsField);

/** A few layers make entries and their index keys, and a few pick among them. The others use the latest of each. */
export const sharedEntries = defineBlock({
  name: "sharedEntries",
  role: compressionRole,
  options: {
    /** For each layer, the tokens in a group. */
    ratios: list,
    /** The layers that make entries. */
    makers: list,
    /** The layers that pick. */
    pickers: list,
    index: indexOption,
    /** Layer `source`, unless negative, also keeps the best `keep` blocks of entries; later ones pick inside them. */
    candidates: z.strictObject({ source: option.int, keep: option.size, entries: option.size }),
  },
  build(b, { ratios, makers, pickers, index, candidates }, site) {
    const { x, width, norm } = site;
    const [maker, picker, ratio] = [makers.floor(layer), pickers.floor(layer), ratios.at(layer)];
    const { source } = candidates;
    const tokens = ratio.max(1).min(LIMITS.expertsPerLayer);
    const narrowed = source.ge(0).and(layer.gt(source));
    b.require(ratio.eq(tokens), `a compression ratio must be at most ${tokens.most}`);
    b.require(
      maker.ge(0).and(ratios.at(maker.max(0)).eq(ratio)),
      "a compressed layer's latest key-value source must have the same compression ratio",
    );
    b.require(
      pickers.has(maker).and(ratios.at(picker.max(0)).eq(ratio)),
      "every key-value source must be an index source, and every index source compressed",
    );
    b.require(
      narrowed.not().or(
        source
          .ge(maker)
          .and(pickers.has(source))
          .and(ratios.at(source.max(0)).eq(ratio)),
      ),
      source,
      "must be an index source, with no key-value source after it",
    );

    b.require(index.headDim.le(LIMITS.sharedKey), index.headDim, `must be at most ${LIMITS.sharedKey}`);

    const lasting = (name: string, keep: Int): Rows<"int32"> =>
      b.beforeLayers(name, [keep], () => b.scratchOf("int32", name, selectionWidth(keep)));
    const [selection, blocks] = [lasting("selection", index.keep), lasting("candidates", candidates.keep)];

    const made = {} as Record<"entries" | "keys", Handle<"state">>;
    b.when(makers.has(layer), () => {
      const entry = b.scratch("entry", width);
      b.within("compressor", () =>
        b.when(
          tokens.eq(1),
          () => {
            project(b, x, [entry, linear(b, "wkv", width, x.width)]);
            norm.build(b, { name: "norm", out: entry, x: entry });
          },
          () => norm.build(b, { name: "norm", out: entry, x: poolGroups(b, x, { width, tokens }) }),
        ),
      );
      // Keys come from entries that have no positions yet.
      b.within("indexer", () => {
        const key = projected(b, entry, "wk", "indexKey", index.headDim);
        norm.build(b, { name: "k_norm", out: key, x: key });
        made.keys = keepGroups(b, site, key, tokens);
      });
      made.entries = b.within("compressor", () => keepGroups(b, site, entry, tokens));
    });

    b.when(pickers.has(layer), () => {
      const asking = { ...indexQuery(b, site, index), keys: b.ofLayer(maker, made.keys) };
      const { entries } = candidates;
      b.when(layer.eq(source), () => select(b, blocks, { ...asking, keep: candidates.keep, blocks: { entries } }));
      // With more blocks than picks, the source's own picks lie inside them too, which spares it a second full scan.
      b.when(
        narrowed.or(layer.eq(source).and(candidates.keep.gt(index.keep))),
        () => select(b, selection, { ...asking, keep: index.keep, blocks: { entries, among: blocks } }),
        () => select(b, selection, { ...asking, keep: index.keep }),
      );
    });
    site.attend(b.ofLayer(maker, made.entries), selection);
  },
});
