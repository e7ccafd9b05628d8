// Caches of plain vectors, their pooling, their selection and attention over them, as the blocks share these.
import {
  type Builder,
  type FloatLike,
  type Handle,
  type Int,
  type IntLike,
  kernel,
  LIMITS,
  type Rows,
  struct,
} from "../index.ts";

/** COLI_STRIP_ROWS: a block is scored in one strip. */
const MOST_BLOCK_ENTRIES = 64;

const storeKernel = kernel("coli_store_entries", "attention/entries.h", { cache: "state", x: "floats" });
const poolKernel = kernel("coli_pool", "attention/entries.h", {
  out: "floats",
  pooling: struct("ColiPooling", {
    values: "floats",
    gates: "floats?",
    past_values: "state",
    past_gates: "state?",
    gate_bias: "vector?",
    tokens: "int",
    overlapped: "bool?",
  }),
});
const selectionStruct = struct("ColiSelection", { rows: "int32s", width: "int" });
const selectAllKernel = kernel("coli_select_all", "attention/select.h", { selection: selectionStruct });
const selectKernel = kernel("coli_select", "attention/select.h", {
  selection: selectionStruct,
  indexing: struct("ColiIndexing", {
    q: "floats",
    weights: "floats?",
    keys: "state",
    heads: "int",
    keep: "int",
    as_tokens: "bool?",
    block: "int?",
    candidates: "int32s?",
    candidates_width: "int?",
  }),
});
const attentionKernel = kernel("coli_shared_attention", "attention/shared.h", {
  out: "floats",
  q: "floats",
  keys: struct("ColiSharedKeys", {
    cache: "state?",
    selection: "int32s?",
    selection_width: "int?",
    recent: "floats?",
    history: "state?",
    window: "int?",
    sinks: "vector?",
    heads: "int",
    key_width: "int",
    value_width: "int",
    scale: "float",
  }),
});

/** Keeps each row of `x` that completes a group of `tokens` tokens. */
export function storeEntries(b: Builder, name: string, x: Rows, tokens: IntLike = 1): Handle<"state"> {
  const cache = b.tokenState(name, { values: x.width, tokens });
  b.call(storeKernel, { cache, x });
  return cache;
}

export interface Pooling {
  readonly values: Rows;
  /** Without them, a group's mean is taken. */
  readonly gates?: Rows | undefined;
  readonly gateBias?: Handle<"vector"> | undefined;
  readonly tokens: Int;
  /** Rows are twice as wide as the result: a half for their own group, and a half for the next. */
  readonly overlapped?: boolean | undefined;
}

/** Each row that completes a group gets the group's pooled values. */
export function pool(b: Builder, name: string, { values, gates, gateBias, tokens, overlapped }: Pooling): Rows {
  const out = b.scratch("pooled", values.width.over(overlapped ? 2 : 1));
  const window = tokens.times(overlapped ? 2 : 1).minus(1);
  const past = {
    past_values: b.history(`${name}_values`, values, window),
    past_gates: gates && b.history(`${name}_gates`, gates, window),
  };
  b.call(poolKernel, { out, pooling: { values, gates, ...past, gate_bias: gateBias, tokens, overlapped } });
  return out;
}

/** Values in a row of a selection of `keep` entries, or of the tokens of `keep` groups and the open one. */
export function selectionWidth(keep: Int, groupTokens: IntLike = 1): Int {
  return keep.plus(1).times(groupTokens);
}

export function select(
  b: Builder,
  selection: Rows<"int32">,
  {
    asTokens,
    blocks,
    ...indexing
  }: {
    q: Rows;
    weights?: Rows;
    keys: Handle<"state">;
    heads: Int;
    keep: Int;
    asTokens?: boolean;
    /** Picks whole blocks of so many entries; or, `among` the blocks that were picked so, single entries. */
    blocks?: { entries: Int; among?: Rows<"int32"> };
  },
): void {
  const { keep } = indexing;
  b.require(keep.ge(1).and(keep.le(LIMITS.selected)), keep, `must be from 1 to ${LIMITS.selected}`);
  if (blocks) b.require(blocks.entries.le(MOST_BLOCK_ENTRIES), blocks.entries, `must be at most ${MOST_BLOCK_ENTRIES}`);
  const blocking = { block: blocks?.entries, candidates: blocks?.among, candidates_width: blocks?.among?.width };
  b.call(selectKernel, {
    selection: { rows: selection, width: selection.width },
    indexing: { ...indexing, as_tokens: asTokens, ...blocking },
  });
}

/** The context must fit the selection. */
export function selectAll(b: Builder, selection: Rows<"int32">): void {
  b.call(selectAllKernel, { selection: { rows: selection, width: selection.width } });
}

export interface SharedKeys {
  readonly heads: Int;
  readonly keyWidth: Int;
  readonly valueWidth: Int;
  readonly scale: FloatLike;
  readonly cache?: Handle<"state"> | undefined;
  readonly selection?: Rows<"int32"> | undefined;
  /** The last `tokens` of these rows, the current one included, are attended too. */
  readonly window?: { readonly rows: Rows; readonly tokens: Int };
  readonly sinks?: Handle<"vector">;
}

/** Attention in which all heads share one vector an entry: it is the key, and its start is the value. */
export function attendShared(
  b: Builder,
  out: Rows,
  q: Rows,
  { heads, keyWidth, valueWidth, scale, cache, selection, window, sinks }: SharedKeys,
): void {
  b.require(keyWidth.le(LIMITS.sharedKey), keyWidth, `must be at most ${LIMITS.sharedKey}`);
  const recent = window && {
    recent: window.rows,
    history: b.history("window", window.rows, window.tokens.minus(1)),
    window: window.tokens,
  };
  const shape = { heads, key_width: keyWidth, value_width: valueWidth, scale };
  b.call(attentionKernel, {
    out,
    q,
    keys: { cache, selection, selection_width: selection?.width, ...recent, sinks, ...shape },
  });
}
