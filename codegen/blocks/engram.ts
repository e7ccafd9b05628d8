import { z } from "zod";
import { count, defineBlock, type Handle, type IntField, IntsField, int, ints, layer, option } from "../index.ts";
import { add, slice } from "./elementwise.ts";
import { projected } from "./linear.ts";
import { bucketsOf, embedNgrams, NGRAM_LIMITS, recall } from "./ngrams.ts";
import { streamEditRole } from "./roles.ts";

/** A layer's multipliers are drawn from a generator seeded with its number times this. */
const SEED_STEP = 10007;

/** Adds hashed n-gram embeddings to every stream, under a gate. Tokens that differ only in form hash alike, and images take no part. */
export const engram = defineBlock({
  name: "engram",
  role: streamEditRole,
  options: {
    at: option.name,
    /** The layers that have a table, and the rows of each one's. */
    layers: z.instanceof(IntsField),
    tableRows: z.instanceof(IntsField),
    longest: option.size,
    heads: option.size,
    headDim: option.size,
    /** At least. */
    bucketRows: option.size,
    vocabulary: option.size,
    /** Tokens that are still distinct without their case, accents and spacing. */
    foldedVocabulary: option.size,
    pad: option.int,
    eps: option.float,
  },
  build(b, o, { stream, width }) {
    const ordinal = o.layers.indexOf(layer);
    const [buckets, rows] = [bucketsOf(b, { ...o, ordinal }), o.tableRows.at(ordinal)];
    b.require(buckets.rows.le(rows), "engram_num_embeddings has too few rows for buckets of", o.bucketRows);
    b.require(o.pad.lt(o.vocabulary), o.pad, "must be under", o.vocabulary);
    b.require(o.foldedVocabulary.le(o.vocabulary), o.foldedVocabulary, "must be at most", o.vocabulary);

    b.note("Engram");
    b.within(o.at, () => {
      const seed = layer.times(SEED_STEP);
      const embedded = embedNgrams(b, {
        buckets,
        table: b.table(1, { name: "embed.weight", shape: [rows, o.headDim] }),
        width: o.headDim,
        multipliers: b.derived({ name: "multipliers", shape: [o.longest] }, "multipliers", [seed, o.foldedVocabulary]),
        tokenIds: b.derived({ name: "token_map", shape: [o.vocabulary] }, "folded-tokens", [o.foldedVocabulary]),
        pad: o.pad,
        mediaBreaks: true,
      });
      const both = projected(b, embedded, "wkv", "ngramKeysAndValue", stream.width.plus(width));
      const [keys, value] = [b.scratch("ngramKeys", stream.width), b.scratch("ngramValue", width)];
      slice(b, keys, both, { count: keys.width });
      slice(b, value, both, { count: width, from: keys.width });
      const gain = (name: string): Handle<"vector"> =>
        b.vector({ name, shape: [stream.width.over(width), width] }, { mean: 1, spread: 0.2 });
      const gains = { query: gain("q_weight"), key: gain("k_weight") };
      add(b, stream, recall(b, stream, { keys, value, gains, eps: o.eps, textOnly: true }));
    });
  },
});

export type EngramConfig = Record<"layers" | "tableRows", IntsField> &
  Record<"longest" | "heads" | "headDim" | "bucketRows" | "foldedVocabulary" | "pad", IntField>;

export function engramConfig(): EngramConfig {
  return {
    layers: ints("engram_layer_ids"),
    tableRows: ints("engram_num_embeddings"),
    longest: int("engram_max_ngram_size").atLeast(2).atMost(NGRAM_LIMITS.longest).default(4),
    heads: int("engram_n_heads").atMost(NGRAM_LIMITS.heads).default(8),
    headDim: count("engram_head_dim").default(256),
    bucketRows: int("engram_vocab_size").atMost(NGRAM_LIMITS.bucketRows).default(16_000_000),
    foldedVocabulary: int("engram_compressed_vocab_size").default(99092),
    pad: int("engram_pad_token_id").atLeast(0).default(2),
  };
}
