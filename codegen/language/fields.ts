// Fields of config.json. Each takes its spellings as dotted paths, the preferred one first; null counts as absent.
import { LIMITS } from "../../launcher/limits.ts";
import type { Pin, ReadOver } from "../model.ts";
import { Mistake } from "./mistake.ts";
import { Bool, type BoolLike, Float, type FloatLike, Int, type IntLike, layer, type Node } from "./values.ts";

type Read<Kind> = Extract<ReadOver<Node>, { kind: Kind }>;

function checked(words: readonly string[], pattern = /^\w+(\.\w+)*$/): readonly string[] {
  const bad = words.findIndex((word) => typeof word !== "string" || !pattern.test(word));
  if (bad >= 0) throw new Mistake("config", `${JSON.stringify(words[bad])} is not a valid key or value of config.json`);
  if (words.length === 0) throw new Mistake("config", "a field needs at least one key");
  return words;
}

const VALUE = /^[\w.+-]+$/;

export class IntField extends Int {
  constructor(private readonly read: Read<"int">) {
    super({ kind: "read", read }, read.min, read.max);
  }

  /** The value when the key is absent. It may depend on other fields. */
  default(value: IntLike): IntField {
    const absent = Int.of(value);
    const min = absent.constant === undefined ? this.read.min : Math.min(this.read.min, absent.least);
    return new IntField({ ...this.read, min, absent: absent.node });
  }

  atLeast(min: number): IntField {
    return new IntField({ ...this.read, min });
  }

  atMost(max: number): IntField {
    return new IntField({ ...this.read, max });
  }
}

export class FloatField extends Float {
  constructor(private readonly read: Read<"float">) {
    super({ kind: "read", read });
  }

  default(value: FloatLike): FloatField {
    return new FloatField({ ...this.read, absent: Float.of(value).node });
  }

  /** Allows zero and negative values. */
  signed(): FloatField {
    return new FloatField({ ...this.read, positive: false });
  }
}

export class FlagField extends Bool {
  constructor(private readonly read: Read<"flag">) {
    super({ kind: "read", read });
  }

  default(absent: boolean): FlagField {
    if (typeof absent !== "boolean")
      throw new Mistake("config", `the default of ${this.read.keys[0]} must be true or false`);
    return new FlagField({ ...this.read, absent });
  }
}

/** One of a few names, as its index. */
export class ChoiceField<Name extends string> extends Int {
  constructor(private readonly read: Read<"choice">) {
    super({ kind: "read", read }, 0, read.names.length - 1);
  }

  is(name: Name): Bool {
    const index = this.read.names.indexOf(name);
    if (index < 0) throw new Mistake("", `"${name}" is not one of ${this.read.names.join(", ")}`);
    return this.eq(index);
  }
}

export abstract class ListField {
  readonly node: Node;

  constructor(read: Read<"ints">) {
    this.node = { kind: "read", read };
  }

  get length(): Int {
    return new Int({ kind: "apply", type: "int", op: "length", args: [this.node] }, 0, 2 * LIMITS.layers);
  }

  protected item(index: IntLike): Int {
    return new Int({ kind: "apply", type: "int", op: "at", args: [this.node, Int.of(index).node] }, 0, LIMITS.listItem);
  }
}

export class IntsField extends ListField {
  has(value: IntLike): Bool {
    return new Bool({ kind: "apply", type: "bool", op: "has", args: [this.node, Int.of(value).node] });
  }

  /** 0 past the list's end. */
  at(index: IntLike): Int {
    return this.item(index);
  }

  /** -1 if the list lacks it. */
  indexOf(value: IntLike): Int {
    const args = [this.node, Int.of(value).node];
    return new Int({ kind: "apply", type: "int", op: "find", args }, -1, 2 * LIMITS.layers - 1);
  }

  /** The largest item that is at most `value`, or -1. */
  floor(value: IntLike): Int {
    const { node, most } = Int.of(value);
    return new Int({ kind: "apply", type: "int", op: "floor", args: [this.node, node] }, -1, Math.max(most, -1));
  }
}

/** A name for each layer. */
export class LayerKindsField<Name extends string> extends ListField {
  constructor(private readonly read: Read<"ints"> & { names: readonly string[] }) {
    super(read);
  }

  /** Whether the current layer has one of these names; `unlisted` answers where the config has no list. */
  is(names: Name | readonly Name[], unlisted: BoolLike): Bool {
    const tests = [names].flat().map((name) => {
      const index = this.read.names.indexOf(name as string);
      if (index < 0) throw new Mistake("", `"${name}" is not one of ${this.read.names.join(", ")}`);
      return this.item(layer).eq(index);
    });
    return layer.lt(this.length).pickBool(
      tests.reduce((a, b) => a.or(b)),
      unlisted,
    );
  }
}

export class Pinned {
  constructor(readonly pin: Pin) {}
}

/** A whole number, at least 1. */
export function int(...keys: string[]): IntField {
  return new IntField({ kind: "int", keys: checked(keys), min: 1, max: LIMITS.dimension });
}

/** A small whole number, such as a count of heads or their size, which may be multiplied with several others. */
export function count(...keys: string[]): IntField {
  return int(...keys).atMost(LIMITS.expertsPerLayer);
}

/** A positive number. */
export function float(...keys: string[]): FloatField {
  return new FloatField({ kind: "float", keys: checked(keys), positive: true });
}

/** False unless set. */
export function flag(...keys: string[]): FlagField {
  return new FlagField({ kind: "flag", keys: checked(keys), absent: false });
}

/** For the few keys where null means something other than the default. */
export function isNull(key: string): Bool {
  return new FlagField({ kind: "flag", keys: checked([key]), absent: false, test: "isNull" });
}

/** For the few lists where an empty one means something other than none. */
export function isSet(key: string): Bool {
  return new FlagField({ kind: "flag", keys: checked([key]), absent: false, test: "has" });
}

/** The first name is the default; a name that isn't listed is refused. */
export function choice<const Name extends string>(names: readonly Name[], ...keys: string[]): ChoiceField<Name> {
  return new ChoiceField({ kind: "choice", keys: checked(keys), names: checked(names, VALUE) });
}

/** A list with one of these names for each layer. A name that isn't listed is refused. */
export function layerKinds<const Name extends string>(
  names: readonly Name[],
  ...keys: string[]
): LayerKindsField<Name> {
  return new LayerKindsField({ kind: "ints", keys: checked(keys), names: checked(names, VALUE) });
}

/** A list of whole numbers, empty unless set. One number counts as a list. */
export function ints(...keys: string[]): IntsField {
  return new IntsField({ kind: "ints", keys: checked(keys) });
}

export type PinnedValue = string | number | boolean | null;

/** A key that would change the arithmetic: any value but these is refused by name. */
export function pinned(allowed: PinnedValue | readonly PinnedValue[], ...keys: string[]): Pinned {
  const values = [allowed].flat().flatMap((value) => (value === null ? [] : [String(value)]));
  return new Pinned({ keys: checked(keys), allowed: values.length > 0 ? checked(values, VALUE) : [] });
}
