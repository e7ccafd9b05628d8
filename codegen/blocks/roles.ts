// The places in a decoder that blocks fill.
import { type Bool, defineRole, type Int, type Rows } from "../index.ts";
import type { Routes } from "./scoring.ts";

/** Normalises `groups` groups a row, of equal width, with the tensors of module `name`. `out` may be `x`. */
export const normRole = defineRole<{
  name: string;
  out: Rows;
  x: Rows;
  groups?: Int;
  width?: Int;
  gainPerGroup?: boolean;
}>()("norm");

/** A mixer or a feed-forward: it reads `x` and writes `out`, of the same width. */
export const sublayerRole = defineRole<{ out: Rows; x: Rows }>()("sublayer");

/** Gives positions to heads of queries or keys, in place, as if they came `lag` tokens earlier; or takes them away. */
export const positionsRole = defineRole<{ x: Rows; heads: Int; headDim: Int; lag?: Int; inverse?: boolean }>()(
  "positions",
);

/** A row is one list for all heads, or `lists` of equal width, each for its share of the key heads. */
export type TokenLists = Rows<"int32"> & { readonly lists?: Int };

/**
 * Lists, for each row, the tokens that its attention reads, as coli_select does. `query` is the attention's low-rank
 * query, or else `x`.
 */
export const indexerRole = defineRole<{ x: Rows; query: Rows }, TokenLists>()("indexer");

/** Changes the residual stream itself, ahead of a layer's mixer. `width` is that of one stream. */
export const streamEditRole = defineRole<{ stream: Rows; width: Int }>()("stream edit");

/** Chooses some of `experts` for each row of `x`, and weights them. */
export const routerRole = defineRole<{ x: Rows; experts: Int }, Routes>()("router");

/** How tokens travel between layers. Its steps are called in this order, `around` once for each sublayer. */
export interface Stream {
  /** All that a token carries from one sublayer to the next; the residual itself comes first. */
  readonly carried: readonly [Rows, ...Rows[]];
  /** Reads a sublayer's input from the stream, runs it, and writes its output back. */
  around(slot: "mixer" | "feedForward", sublayer: (site: { out: Rows; x: Rows }) => void): void;
  /** What the head reads. */
  merge(): Rows;
}

/** A decoder's two ends, which it lends to its draft head. */
export interface Ends {
  embed(): Rows;
  score(last: Rows): void;
}

/** Guesses tokens ahead. While it is `on`, every row goes through all layers. */
export interface DraftHead {
  readonly on: Bool;
  /**
   * Keeps the residual after the last layer, or what the output matrix reads. What it answers declares the head's
   * own pass, once the model's is complete.
   */
  follow(model: { layers: Int; stream: Rows; merged: Rows }): (ends: Ends) => void;
}

export const draftHeadRole = defineRole<undefined, DraftHead>()("draft head");

/** Expands the embedded tokens into a stream. */
export const residualRole = defineRole<{ embedded: Rows; layers: Int }, Stream>()("residual");
