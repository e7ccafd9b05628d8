import { z } from "zod";
import { defineBlock, expert, type Handle, IntsField, layer, option } from "../index.ts";
import { convolve } from "./convolution.ts";
import { add } from "./elementwise.ts";
import { linear, project } from "./linear.ts";
import { bucketsOf, embedNgrams, recall } from "./ngrams.ts";
import { rmsNorm } from "./rms-norm.ts";
import { streamEditRole } from "./roles.ts";

/** Times any id, a synthetic multiplier stays under 2^63, as the published ones do. */
const MULTIPLIERS_BELOW = 2 ** 38;

/** Adds hashed n-gram embeddings to every stream, under a gate, and a dilated convolution of what it added. */
export const ngramEmbedding = defineBlock({
  name: "ngramEmbedding",
  role: streamEditRole,
  options: {
    at: option.name,
    /** The layers that have a table, counted from 1. Each takes the primes after those of the layers before it. */
    layers: z.instanceof(IntsField),
    longest: option.size,
    heads: option.size,
    /** At least. */
    bucketRows: option.size,
    /** Of all buckets' rows side by side. */
    width: option.size,
    /** The table is padded to a multiple of so many rows, and stored as at most `parts` tensors. */
    padTo: option.size,
    parts: option.size,
    taps: option.size,
    /** The first is the token that ends a document. */
    separators: z.instanceof(IntsField),
    eps: option.float,
  },
  build(b, o, { stream, width }) {
    const ordinal = o.layers.indexOf(layer.plus(1));
    b.require(
      o.layers.at(ordinal.minus(1)).eq(o.layers.floor(layer).max(0)),
      "the layers with an n-gram table must be listed in ascending order",
    );
    const buckets = bucketsOf(b, { ...o, ordinal });
    b.require(o.width.isMultipleOf(buckets.count), o.width, "must be a multiple of", buckets.count);
    b.require(o.separators.length.gt(0), "n-grams need the id of the token that ends a document, eos_token_id");
    const rows = buckets.rows.roundedUpTo(o.padTo);
    const partRows = rows.plus(o.parts).minus(1).over(o.parts);
    const rowWidth = o.width.over(buckets.count);
    const lastRows = rows.minus(1).mod(partRows.max(1)).plus(1);
    // A small table runs out of rows before it runs out of parts.
    const parts = rows.minus(1).over(partRows.max(1)).plus(1).min(o.parts);
    const shape = [expert.lt(parts.minus(1)).pick(partRows, lastRows), rowWidth];

    b.note("N-gram embedding");
    b.within(o.at, () => {
      const embedded = b.within("ple_embedding", () =>
        embedNgrams(b, {
          buckets,
          table: b.table(parts, { name: "ngram_embedding.shard_{expert}.weight", shape }),
          width: rowWidth,
          multipliers: b.integers({ name: "layer_multipliers", shape: [o.longest] }, MULTIPLIERS_BELOW),
          pad: o.separators.at(0),
          padBreaks: true,
        }),
      );
      const [keys, value] = [b.scratch("ngramKeys", stream.width), b.scratch("ngramValue", width)];
      project(
        b,
        embedded,
        [keys, linear(b, "key_proj", keys.width, o.width)],
        [value, linear(b, "value_proj", width, o.width)],
      );
      const gain = (name: string): Handle<"vector"> =>
        b.vector({ name: `${name}.weight`, shape: [stream.width] }, { spread: 0.2 });
      const gains = { query: gain("norm_query"), key: gain("norm_key"), offset: 1 };
      const recalled = recall(b, stream, { keys, value, gains, eps: o.eps });
      add(b, stream, recalled);

      const eachStream = { groups: stream.width.over(width), width, gainPerGroup: true };
      rmsNorm({ eps: o.eps, gain: "1+w" }).build(b, { name: "norm_conv", out: recalled, x: recalled, ...eachStream });
      const convolved = b.scratch("convolved", stream.width);
      convolve(b, "conv1d", convolved, recalled, { taps: o.taps, dilation: o.longest, silu: true });
      add(b, stream, convolved);
    });
  },
});
