// Names the mechanisms that tensors without a block belong to.
import type { Shape } from "./tensors.ts";

export interface Unplaced {
  readonly mechanism: string;
  /** With `N` for a layer's or expert's number, and their shapes. */
  readonly tensors: readonly string[];
}

const MECHANISMS: readonly (readonly [words: RegExp, mechanism: string])[] = [
  [/\.(D|x_proj|dt_proj)\b/, "a state-space mixer"],
  [/A_log|dt_bias/, "a recurrence"],
  [/hc_|hyper|stream/, "several residual streams"],
  [/compress/, "compressed attention"],
  [/index/, "an indexer of tokens"],
  [/gram|table|per_layer/, "a lookup table beside the embedding"],
  [/pos\w*emb|emb\w*pos|wpe/, "learned positions"],
  [/conv/, "a convolution"],
  [/expert/, "experts of another form"],
  [/rout/, "a router of another form"],
  [/att(n|ention)\./, "attention of another form"],
  [/(mlp|ffn|feed_forward|moe)\./, "a feed-forward of another form"],
  [/norm|ln/, "a norm in another place"],
];

/** Tensors of one module of a layer are taken for one mechanism. */
export function unplacedTensors(tensors: Iterable<readonly [string, Shape]>): Unplaced[] {
  const modules = new Map<string, Set<string>>();
  for (const [name, shape] of tensors) {
    const general = name.replace(/\.\d+(?=\.)/g, ".N");
    const module = /^.*?\.N\.[^.]+/.exec(general)?.[0] ?? general.replace(/\.[^.]*$/, "");
    modules.set(module, (modules.get(module) ?? new Set<string>()).add(`${general} [${shape.join(", ")}]`));
  }
  return [...modules].map(([module, names]) => {
    const known = MECHANISMS.find(([words]) => [...names].some((name) => words.test(name)))?.[1];
    return { mechanism: `${known ?? "an unknown mechanism"}, at ${module}`, tensors: [...names] };
  });
}
