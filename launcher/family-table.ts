// The contract between generated code and the launcher, which is handed a table of families and knows no others.
import type { BackendRows } from "./backends/table.ts";
import type { Modality } from "./media/media.ts";
import type { Processor } from "./media/processor.ts";
import type { ReplySyntax } from "./reply-syntax.ts";

export const PLATFORMS = ["linux-x64", "linux-arm64", "windows-x64", "macos-arm64", "macos-x64"] as const;
export type Platform = (typeof PLATFORMS)[number];

/** `truncate` is going back any number of tokens; other families go back a few, or by a snapshot. */
export const CAPABILITIES = [
  "text",
  "quantize",
  "snapshot",
  "truncate",
  "stream-experts",
  "draft-head",
  "thinking",
  "tools",
  "image",
  "audio",
] as const;
export type Capability = (typeof CAPABILITIES)[number];

/** How far `--quant` may go for a matrix. `floats` must be row-major in memory: floats, or codes with their scales. */
export type Precision = "any" | "at-least-int8" | "as-stored" | "floats";

/**
 * How much of a sequence a block's state covers. A history is a window in float32; so is a sequence's one entry. What
 * is recent is a history that only drafts need, so it never keeps a session from going back.
 */
export type StateExtent = "context" | "window" | "history" | "sequence" | "recent";

/** What a checkpoint may have beside its config and shards. */
export interface Companions {
  /** A subfolder whose tensors replace those of the same name. */
  readonly overrides?: string | undefined;
  /** A JSON file with the keys that config.json lacks, and the `expert_down_gs` of merged experts. */
  readonly meta?: string | undefined;
}

/** How Colibrì's launcher drives an engine of the family, for `coli engine`. */
export interface ColibriLaunch {
  /** The variable that holds the context, where that is not CTX. */
  readonly context?: string | undefined;
  /** The first line of a prompt that is a conversation's records, for the engine to put in the chat template. */
  readonly chatRecords?: string | undefined;
}

export interface FamilyEntry {
  readonly id: string;
  readonly modelTypes: readonly string[];
  readonly defaultModel: string;
  /** Why no oracle case vouches for it. Only a workspace has such families. */
  readonly unverified?: string | undefined;
  readonly binary: string;
  /** Its hash marks the usage histories of the family's models. */
  readonly historyName: string;
  readonly platforms: readonly Platform[];
  readonly capabilities: readonly Capability[];
  readonly backends: BackendRows;
  /** The config keys that count the layers. */
  readonly layerKeys: readonly string[];
  /** Our Jinja template's file name and text, for checkpoints without one. */
  readonly chat?: { readonly template: string; readonly source: string } | undefined;
  readonly replies?: ReplySyntax | undefined;
  /** The pattern of words, for tokenizers whose files don't hold it. */
  readonly tokenizer?: { readonly split: string } | undefined;
  readonly colibri?: ColibriLaunch | undefined;
  readonly companions: Companions;
  /** Reads the config and makes the declarations that the engine makes, from the same expressions. */
  describe(json: ConfigReader, declare: Declarations): ModelSizes;
  readonly towers?: Readonly<Partial<Record<Modality, TowerEntry>>> | undefined;
}

export interface TowerEntry {
  /** The config key without which a checkpoint has no such tower. */
  readonly when: string;
  describe(json: ConfigReader, declare: Declarations): TowerSizes;
}

export interface TowerSizes {
  /** The token of its rows. */
  readonly placeholder: number;
  readonly inputWidth: number;
  readonly outputWidth: number;
  readonly rowsPerToken: number;
  readonly processor: Processor;
  /** Tokens that go before and after each item, once the chat template has run. */
  readonly around?: readonly [before: string, after: string];
}

export interface ModelSizes {
  readonly vocabulary: number;
  readonly logits: number;
  /** The width of the rows that it takes from towers. */
  readonly embedding: number;
  readonly defaultContext: number;
  readonly maxContext: number;
}

/** The twin of native/runtime/storage/config.h. `keys` is "first.spelling|second". */
export interface ConfigReader {
  int(keys: string, min: number, max: number, absent?: number): number;
  float(keys: string, positive: boolean, absent?: number): number;
  flag(keys: string, absent: boolean): boolean;
  has(key: string): boolean;
  isNull(key: string): boolean;
  choice(keys: string, names: string): number;
  ints(keys: string, names?: string): readonly number[];
  /** From now on, keys in this object come before those at the top. */
  enter(section: string): void;
  pin(keys: string, allowed: string): void;
}

export interface View {
  readonly name: string;
  readonly shape: readonly number[];
  readonly rows?: readonly [first: number, count: number, step: number];
  /** The shape ends in columns and rows. */
  readonly transposed?: true;
}

/** What a synthetic checkpoint holds. */
export interface Distribution {
  readonly mean: number;
  readonly spread: number;
}

/**
 * How to compute an integer tensor that checkpoints may lack. The arguments of each rule are:
 * - `primes` (start, skip): consecutive primes from `start` up, after the first `skip`;
 * - `prime-offsets` (start, skip): for each of those primes, the sum of the ones before it;
 * - `multipliers` (seed, ids): odd numbers from NumPy's generator, whose products with numbers under `ids` fit int64;
 * - `folded-tokens` (distinct): a number for each token, shared by those that differ only in case, accents or spacing.
 */
export interface Derivation {
  readonly rule: "primes" | "prime-offsets" | "multipliers" | "folded-tokens";
  readonly args: readonly number[];
}

/** Of a matrix that a GPU would multiply by: whether it leaves RAM then, or some kernel still reads it there. */
export type GpuUse = "moved" | "copied" | false;

/** The twin of native/runtime/model/binder.h. */
export interface Declarations {
  require(condition: boolean, message: string): void;
  hasTensor(name: string): boolean;
  /** The checkpoint runs only with a context of at most `tokens`. */
  limitContext(tokens: number, reason: string): void;
  root(candidates: readonly string[], tensor: string): void;
  primeSum(start: number, skip: number, count: number): number;
  eachLayer(count: number, body: (layer: number) => void): void;
  atLayer(number: number, body: (layer: number) => void): void;
  /** Whether the draft head is to be declared. All that follows is the head's. */
  head(tensor: string, layer: number, width: number): boolean;
  /** Of a `lookup` matrix, a token reads one row. */
  matrix(precision: Precision, view: View, extras?: { random?: Distribution; lookup?: boolean; gpu?: GpuUse }): void;
  vector(view: View, random: Distribution): void;
  experts(count: number, active: number, parts: (expert: number) => readonly View[]): void;
  integers(view: View, below: number): void;
  derived(view: View, derivation: Derivation): void;
  table(parts: number, part: (index: number) => View): void;
  state(extent: StateExtent, entryValues: number, entryTokens: number, window: number): void;
  scratch(name: string, rowBytes: number): void;
}
