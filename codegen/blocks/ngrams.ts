// Hashed n-gram tables and their way into the residual streams, as the blocks share these.
import { type Builder, type Float, type Handle, type Int, kernel, primeSum, type Rows, struct } from "../index.ts";

const embedKernel = kernel("coli_ngram_embed", "lookup/ngram.h", {
  out: "floats",
  ngrams: struct("ColiNgrams", {
    table: "table",
    multipliers: "integers",
    sizes: "integers",
    offsets: "integers",
    token_ids: "integers?",
    ids: "floats",
    history: "state",
    longest: "int",
    heads: "int",
    pad: "int",
    pad_breaks: "bool?",
    media_breaks: "bool?",
  }),
});
const recallKernel = kernel("coli_recall", "lookup/recall.h", {
  out: "floats",
  recall: struct("ColiRecall", {
    queries: "floats",
    keys: "floats",
    value: "floats",
    query_gain: "vector",
    key_gain: "vector",
    gain_offset: "float?",
    streams: "int",
    width: "int",
    eps: "float",
    text_only: "bool?",
  }),
});

/** Bounds for a descriptor's fields, which keep the search for primes short. */
export const NGRAM_LIMITS = { longest: 8, heads: 64, bucketRows: 2 ** 31, tables: 16 } as const;

/** A table's buckets: `heads` for the n-grams of each length from 2 to `longest`. Their sizes are consecutive primes. */
export interface Buckets {
  readonly longest: Int;
  readonly heads: Int;
  readonly count: Int;
  /** Of all buckets together. */
  readonly rows: Int;
  /** The least size, and how many primes from there the earlier tables took. */
  readonly primes: readonly [start: Int, skip: Int];
}

/** The buckets of the model's table number `ordinal`. */
export function bucketsOf(
  b: Builder,
  { longest, heads, bucketRows, ordinal }: Record<"longest" | "heads" | "bucketRows" | "ordinal", Int>,
): Buckets {
  b.require(ordinal.lt(NGRAM_LIMITS.tables), `the limit is ${NGRAM_LIMITS.tables} layers with an n-gram table`);
  const count = longest.minus(1).times(heads);
  const skip = ordinal.min(NGRAM_LIMITS.tables).times(count);
  return { longest, heads, count, rows: primeSum(bucketRows, skip, count), primes: [bucketRows, skip] };
}

export interface NgramTable {
  readonly buckets: Buckets;
  readonly table: Handle<"table">;
  /** Of a row. */
  readonly width: Int;
  readonly multipliers: Handle<"integers">;
  /** The id that each token is hashed as. It must have an entry for `pad`. */
  readonly tokenIds?: Handle<"integers">;
  /** The token that stands before the sequence's start, and whether n-grams stop at it elsewhere too. */
  readonly pad: Int;
  readonly padBreaks?: boolean;
  /** N-grams stop at the rows of images and sounds. */
  readonly mediaBreaks?: boolean;
}

/** A row of the table for each bucket, side by side. */
export function embedNgrams(
  b: Builder,
  { buckets, table, width, multipliers, tokenIds, pad, padBreaks, mediaBreaks }: NgramTable,
): Rows {
  const { longest, heads, count, primes } = buckets;
  const sizes = b.derived({ name: "ngram_heads_vocab_sizes", shape: [count] }, "primes", primes);
  const offsets = b.derived({ name: "ngram_heads_offsets", shape: [count] }, "prime-offsets", primes);
  const [out, ids] = [b.scratch("ngrams", count.times(width)), b.scratch("ngramIds", 1)];
  const history = b.history("ngram_ids", ids, longest.minus(1));
  const hashing = { multipliers, sizes, offsets, token_ids: tokenIds, longest, heads, pad };
  const breaks = { pad_breaks: padBreaks, media_breaks: mediaBreaks };
  b.call(embedKernel, { out, ngrams: { table, ids, history, ...hashing, ...breaks } });
  return out;
}

export interface Recall {
  /** One for each stream. */
  readonly keys: Rows;
  readonly value: Rows;
  /** Of the norms of the streams and of the keys. */
  readonly gains: { readonly query: Handle<"vector">; readonly key: Handle<"vector">; readonly offset?: number };
  readonly eps: Float;
  /** The rows of images and sounds recall nothing. */
  readonly textOnly?: boolean;
}

/** The value, for each stream under a gate that opens as the stream agrees with its key. It takes the keys' place. */
export function recall(b: Builder, stream: Rows, { keys, value, gains, eps, textOnly }: Recall): Rows {
  const learned = { query_gain: gains.query, key_gain: gains.key, gain_offset: gains.offset };
  const shape = { streams: stream.width.over(value.width), width: value.width };
  b.call(recallKernel, {
    out: keys,
    recall: { queries: stream, keys, value, ...learned, ...shape, eps, text_only: textOnly },
  });
  return keys;
}
