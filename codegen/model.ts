// What a descriptor evaluates to: frozen plain data, with no C or TypeScript text in it. Emitters see only this.
import type {
  Capability,
  Companions,
  Derivation,
  FamilyEntry,
  Platform,
  Precision,
  StateExtent,
} from "../launcher/family-table.ts";
import type { Modality } from "../launcher/media/media.ts";

export type ValueType = "int" | "float" | "bool";

export type Operator =
  | ("+" | "-" | "*" | "/" | "%" | "min" | "max" | "pow" | "log" | "float")
  | ("==" | "!=" | "<" | "<=" | ">" | ">=" | "&&" | "||" | "!" | "?")
  | ("has" | "at" | "length" | "floor" | "find" | "int" | "primes");

/** `Leaf` is how a config field is referred to: by identity in a descriptor, by name in a `Family`. */
export type TermOver<Leaf> =
  | { readonly kind: "constant"; readonly type: ValueType; readonly value: number | boolean }
  | { readonly kind: "index"; readonly name: "layer" | "expert" }
  | { readonly kind: "flag"; readonly member: Member }
  | {
      readonly kind: "apply";
      readonly type: ValueType;
      readonly op: Operator;
      readonly args: readonly TermOver<Leaf>[];
    }
  | Leaf;

export type Term = TermOver<{ readonly kind: "field"; readonly name: string }>;

/** How a field is read. `keys` are dotted paths into config.json; the first that is set wins. */
export type ReadOver<Value> = { readonly keys: readonly string[] } & (
  | { readonly kind: "int"; readonly min: number; readonly max: number; readonly absent?: Value }
  | { readonly kind: "float"; readonly positive: boolean; readonly absent?: Value }
  /** With `test`, whether its one key is null, or has any other value. */
  | { readonly kind: "flag"; readonly absent: boolean; readonly test?: "isNull" | "has" }
  | { readonly kind: "choice"; readonly names: readonly string[] }
  /** A list of whole numbers or, with `names`, of those names as their indices. */
  | { readonly kind: "ints"; readonly names?: readonly string[] }
);

export type ConfigField = { readonly name: string } & (
  | ReadOver<Term>
  | { readonly kind: "derived"; readonly type: ValueType; readonly value: Term }
);

/** A key that changes the arithmetic, of which only these values, or its absence, are implemented. */
export interface Pin {
  readonly keys: readonly string[];
  readonly allowed: readonly string[];
}

export type BufferType = "float" | "int32" | "byte" | "route";

/** Something that an engine holds: once, for each layer, or as scratch for a chunk of rows. */
export interface Member {
  readonly scope: "model" | "layer" | "scratch";
  readonly name: string;
  readonly type: "matrix" | "vector" | "integers" | "table" | "state" | "experts" | "flag" | BufferType;
  /** The layer that owns it, if that is not the current one. */
  readonly owner?: Term;
}

/** A tensor, or some of its rows. Its name may hold {root}, {layer} and {expert}; the last also numbers the parts of a table. */
export interface View {
  readonly name: string;
  readonly shape: readonly Term[];
  readonly rows?: { readonly first: Term; readonly count: Term; readonly step: Term };
  /** The shape ends in columns and rows, and the matrix is turned as it is read. */
  readonly transposed?: true;
}

/** What `coli-gen synth` fills a tensor with. */
export interface Distribution {
  readonly mean: Term;
  readonly spread: Term;
}

export type Argument =
  | { readonly kind: "value"; readonly value: Term }
  | { readonly kind: "member"; readonly member: Member }
  | { readonly kind: "word"; readonly text: string }
  | { readonly kind: "logits" | "nothing" | "zero" }
  | { readonly kind: "struct"; readonly type: string; readonly fields: readonly (readonly [string, Argument])[] }
  | { readonly kind: "list"; readonly type: string; readonly items: readonly Argument[] };

export interface Containers extends Companions {
  /** How int4 is spelt: see ColiNibbles in native/runtime/storage/catalog.h. @default "offset" */
  readonly nibbles: "offset" | "signed" | "planar";
}

/** What the engine binds and allocates, and so what the planner counts. */
export type Declaration =
  | { readonly kind: "require"; readonly condition: Term; readonly message: string }
  | { readonly kind: "context-limit"; readonly tokens: Term; readonly reason: string }
  | { readonly kind: "flag"; readonly member: Member; readonly tensor: string }
  /** What follows is a draft head's, which reads `width` values of each token. It is there if `tensor` is. */
  | {
      readonly kind: "head";
      readonly member: Member;
      readonly tensor: string;
      readonly layer: Term;
      readonly width: Term;
    }
  | ({ readonly kind: "containers" } & Containers)
  | { readonly kind: "root"; readonly candidates: readonly string[]; readonly tensor: string }
  | {
      readonly kind: "unused";
      readonly pattern: string;
      readonly layers?: { readonly first: Term; readonly count: Term };
    }
  | { readonly kind: "integers"; readonly member: Member; readonly view: View; readonly below: Term }
  | {
      readonly kind: "derived";
      readonly member: Member;
      readonly view: View;
      readonly rule: Derivation["rule"];
      readonly args: readonly Term[];
    }
  | { readonly kind: "table"; readonly member: Member; readonly parts: Term; readonly view: View }
  | {
      readonly kind: "matrix";
      readonly member: Member;
      readonly view: View;
      readonly precision: Precision;
      readonly random?: Distribution;
      /** When it holds, a token reads one row of the matrix rather than all of it. */
      readonly lookup?: Term;
    }
  | { readonly kind: "vector"; readonly member: Member; readonly view: View; readonly random: Distribution }
  | {
      readonly kind: "experts";
      readonly member: Member;
      readonly count: Term;
      readonly active: Term;
      readonly parts: readonly [gate: View, up: View, down: View];
    }
  | {
      readonly kind: "state";
      readonly member: Member;
      readonly extent: StateExtent;
      /** An entry has `values` for each `tokens` tokens; a window keeps at least the last `window` tokens. */
      readonly values: Term;
      readonly tokens: Term;
      readonly window: Term;
    }
  | { readonly kind: "scratch"; readonly member: Member; readonly width: Term; readonly rowBytes: Term };

/** What a forward pass does. */
export type Action =
  | { readonly kind: "note"; readonly text: string }
  | { readonly kind: "call"; readonly kernel: string; readonly header: string; readonly args: readonly Argument[] };

export type StepOver<Leaf> =
  | Leaf
  /** From `first`, or 0, to under `count`. */
  | { readonly kind: "layers"; readonly first?: Term; readonly count: Term; readonly body: readonly StepOver<Leaf>[] }
  | {
      readonly kind: "branch";
      /** Its calls make up the draft head's pass, not the model's. */
      readonly drafts?: true;
      readonly condition: Term;
      readonly yes: readonly StepOver<Leaf>[];
      readonly no: readonly StepOver<Leaf>[];
    };

export type Step = StepOver<Declaration | Action>;

/** The blocks as they nest, for people to read. */
export type Outline =
  | {
      readonly kind: "block";
      readonly name: string;
      readonly at: string | undefined;
      readonly inner: readonly Outline[];
    }
  | { readonly kind: "layers"; readonly count: Term; readonly inner: readonly Outline[] }
  | {
      readonly kind: "branch";
      readonly condition: Term;
      readonly yes: readonly Outline[];
      readonly no: readonly Outline[];
    };

/** What has a config reader, a binding and a forward pass of its own: a family's text model, or a tower. */
export interface Program<Size extends string = string> {
  readonly outline: readonly Outline[];
  /** The object in config.json whose keys come before those at its top. */
  readonly section?: string | undefined;
  readonly fields: readonly ConfigField[];
  readonly pins: readonly Pin[];
  readonly sizes: Readonly<Record<Size, Term>>;
  readonly declarations: readonly StepOver<Declaration>[];
  readonly forward: readonly StepOver<Action>[];
}

/** JSON in which a value may come from the config. */
export type Data =
  | { readonly kind: "literal"; readonly value: string | number | boolean | null }
  | { readonly kind: "term"; readonly term: Term }
  | { readonly kind: "array"; readonly items: readonly Data[] }
  | { readonly kind: "object"; readonly entries: readonly (readonly [string, Data])[] };

export interface Tower extends Program<"placeholder" | "inputWidth" | "outputWidth" | "rowsPerToken"> {
  readonly modality: Modality;
  /** The config key without which a checkpoint has no such tower. */
  readonly when: string;
  readonly around?: readonly [string, string] | undefined;
  readonly tensors: readonly string[];
  readonly processor: Data;
}

export interface Family extends Program<"vocabulary" | "logits" | "embedding" | "defaultContext" | "maxContext"> {
  /** From the workspace's root, with forward slashes. */
  readonly file: string;
  readonly id: string;
  readonly modelTypes: readonly string[];
  readonly defaultModel: string;
  readonly unverified?: string | undefined;
  readonly draftHeadNote?: string | undefined;
  readonly binary: string;
  readonly historyName: string;
  readonly platforms: readonly Platform[];
  readonly capabilities: readonly Capability[];
  readonly blocks: readonly string[];
  /** The config keys that count the layers. */
  readonly layerKeys: readonly string[];
  readonly chat?: FamilyEntry["chat"];
  readonly colibri?: FamilyEntry["colibri"];
  readonly replies?: FamilyEntry["replies"];
  readonly tokenizer?: FamilyEntry["tokenizer"];
  readonly companions: Companions;
  readonly towers: readonly Tower[];
}

/** Every step that is not a loop or a branch, in order. */
export function leaves<Leaf extends Declaration | Action>(steps: readonly StepOver<Leaf>[]): Leaf[] {
  return steps.flatMap((step) => {
    if (step.kind === "layers") return leaves(step.body);
    return step.kind === "branch" ? [...leaves(step.yes), ...leaves(step.no)] : [step];
  });
}
