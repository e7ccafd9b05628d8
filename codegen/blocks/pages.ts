// The paged cache of keys and values, and the two ways of attending over it, as the blocks share these.
import { type Builder, type FloatLike, type Handle, Int, kernel, LAYOUT, type Rows, struct } from "../index.ts";
import type { TokenLists } from "./roles.ts";

const common = {
  out: "floats",
  q: "floats",
  k: "floats",
  v: "floats",
  cache: "state",
  shape: struct("ColiHeads", { heads: "int", kv_heads: "int", head_dim: "int", scale: "float" }),
} as const;
const distancesStruct = struct("ColiDistances", {
  window: "int",
  coefficients: "floats?",
  profiles: "vector?",
  rank: "int?",
  extent: "int?",
  log_floor: "float?",
  log_gain: "float?",
  cap: "float?",
  sinks: "vector?",
});
const groupedKernel = kernel("coli_grouped_attention", "attention/grouped.h", {
  ...common,
  distances: distancesStruct,
});
const listedKernel = kernel("coli_listed_attention", "attention/listed.h", {
  ...common,
  lists: struct("ColiTokenLists", { rows: "int32s", lists: "int", width: "int" }),
});

export interface Heads {
  readonly out: Rows;
  readonly q: Rows;
  readonly k: Rows;
  readonly v: Rows;
  readonly shape: { heads: Int; kv_heads: Int; head_dim: Int; scale: FloatLike };
}

/** kernels/attention/grouped.h explains these. */
export interface Distances {
  readonly window?: Int | undefined;
  readonly coefficients?: Rows;
  readonly profiles?: Handle<"vector">;
  readonly rank?: Int;
  readonly extent?: Int;
  readonly log_floor?: FloatLike | undefined;
  readonly log_gain?: FloatLike | undefined;
  readonly cap?: FloatLike | undefined;
  readonly sinks?: Handle<"vector"> | undefined;
}

function cacheOf(b: Builder, { k }: Heads, window?: Int): Handle<"state"> {
  const page = { values: k.width.times(2 * LAYOUT.pageTokens), tokens: LAYOUT.pageTokens };
  return window ? b.windowState("window", { ...page, window }) : b.tokenState("cache", page);
}

/** Attends every token so far, or those of a window. */
export function attendAll(b: Builder, heads: Heads, { window, ...distances }: Distances = {}): void {
  b.call(groupedKernel, {
    ...heads,
    cache: cacheOf(b, heads, window),
    distances: { window: window ?? 0, ...distances },
  });
}

export function attendListed(b: Builder, heads: Heads, rows: TokenLists): void {
  const { lists = Int.of(1) } = rows;
  const kvHeads = heads.shape.kv_heads;
  if (rows.lists) b.require(kvHeads.isMultipleOf(lists), kvHeads, "must be a multiple of", lists);
  b.call(listedKernel, { ...heads, cache: cacheOf(b, heads), lists: { rows, lists, width: rows.width.over(lists) } });
}
