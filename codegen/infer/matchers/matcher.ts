// What it takes to teach `family add` a block: a function that knows its tensors, listed in index.ts.
import type { Code } from "../code.ts";
import type { Keys } from "../keys.ts";
import type { Module } from "../tensors.ts";

/** What is known of the model around a layer. */
export interface Site {
  readonly keys: Keys;
  readonly layers: number;
  /** The layers that have this tensor, taken or not. */
  layersWith(tensor: string): number[];
  readonly width: number;
  readonly hidden: Code;
  readonly eps: Code;
  /** The kind of norm that the residual stream has. */
  readonly norm: Code;
}

export interface Match {
  readonly code: Code;
  /** For the report, such as "groupedAttention with biases". */
  readonly says: string;
  readonly hasExperts?: boolean;
}

/**
 * Takes the tensors that its block reads from `module`, a child of `layer`, or else takes none and answers undefined.
 * It needn't check every shape: the finished descriptor is compared with the checkpoint.
 */
export type Matcher = (module: Module, site: Site, layer: Module) => Match | undefined;

export function saying(name: string, features: readonly (string | false | undefined | 0)[]): string {
  const present = features.filter(Boolean);
  return present.length > 0 ? `${name} (${present.join(", ")})` : name;
}
