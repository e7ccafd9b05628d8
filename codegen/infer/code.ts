// A descriptor in the making: pieces of TypeScript, some of which are still in doubt.

/** A plain string is our own source text. Whatever comes from a checkpoint goes through `literal`. */
export type Code = string | readonly Code[] | Imported | Field | Local | Options | Doubt;

export interface Imported {
  readonly kind: "imported";
  readonly name: string;
  readonly from: string;
}

/** An entry of the descriptor's `config`, written only if something uses it. */
export interface Field {
  readonly kind: "field";
  readonly name: string;
  readonly definition: Code;
  readonly keys: readonly string[];
  /** Other keys that have the same value, so that the shapes would fit them too. */
  readonly twins?: readonly string[];
}

/** A constant ahead of the model. */
export interface Local {
  readonly kind: "local";
  readonly name: string;
  readonly value: Code;
}

export interface Options {
  readonly kind: "options";
  readonly entries: Readonly<Record<string, Code | undefined>>;
}

export interface Candidate {
  readonly code: Code;
  readonly says: string;
  /** The option's own default, so it needn't be written. */
  readonly implied?: boolean;
  /** What usual keys must say, in other configs that have them, if this config lacks them. */
  readonly pins?: Readonly<Record<string, unknown>>;
}

/** What shapes can't show. The likeliest candidate comes first. */
export interface Doubt {
  readonly kind: "doubt";
  readonly about: string;
  /** No case can settle an `untestable` one. */
  readonly type: "int" | "float" | "bool" | "block" | "activation" | "untestable";
  readonly candidates: readonly Candidate[];
}

/** The chosen candidate of each doubt, by what it is about; by default the first. */
export type Choices = ReadonlyMap<string, number>;

/** As JSON, with all but printable ASCII escaped. */
export function literal(value: unknown): string {
  return JSON.stringify(value).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

/** As people write an epsilon. */
export function number(value: number): string {
  return value > 0 && value < 1e-3 ? value.toExponential() : String(value);
}

export function code(texts: TemplateStringsArray, ...parts: Code[]): Code {
  return texts.flatMap((text, index) => [text, parts[index] ?? ""]);
}

export function language(name: string): Imported {
  return { kind: "imported", name, from: "coli" };
}

export const LAYER = language("layer");

export function options(entries: Options["entries"]): Options {
  return { kind: "options", entries };
}

export function call(callee: Code, ...args: Code[]): Code {
  return [callee, "(", ...args.map((arg, index) => (index > 0 ? [", ", arg] : arg)), ")"];
}

export function fromBlocks(file: string, name: string): Imported {
  return { kind: "imported", name, from: `coli/blocks/${file}` };
}

/** A call of the block `name` in codegen/blocks/`file`.ts. */
export function block(file: string, name: string, entries: Options["entries"]): Code {
  return call(fromBlocks(file, name), options(entries));
}

export function local(name: string, value: Code): Local {
  return { kind: "local", name, value };
}

export function isSame(a: Code | undefined, b: Code | undefined): boolean {
  return JSON.stringify(a) === JSON.stringify(b);
}

export function doubt(about: string, type: Doubt["type"], given: readonly (Candidate | false | undefined)[]): Doubt {
  const all = given.filter((candidate) => !!candidate);
  const candidates = all.filter((each, index) => all.findIndex((other) => other.says === each.says) === index);
  return { kind: "doubt", about, type, candidates };
}

export function guess(about: string, says: string, value: Code, pins: Candidate["pins"] = {}): Doubt {
  return doubt(about, "untestable", [{ code: value, says, pins }]);
}

/** Every node that the code reaches, through the chosen candidates or else through all. */
export function* nodesOf(node: Code | undefined, choices?: Choices): Generator<Field | Doubt> {
  if (node === undefined || typeof node === "string") return;
  if (!("kind" in node)) for (const part of node) yield* nodesOf(part, choices);
  else if (node.kind === "local") yield* nodesOf(node.value, choices);
  else if (node.kind === "options") for (const value of Object.values(node.entries)) yield* nodesOf(value, choices);
  else if (node.kind === "field") yield* [node, ...nodesOf(node.definition, choices)];
  else if (node.kind === "doubt") {
    yield node;
    for (const candidate of choices ? [chosen(node, choices)] : node.candidates)
      yield* nodesOf(candidate.code, choices);
  }
}

export function chosen({ about, candidates }: Doubt, choices: Choices): Candidate {
  return candidates[choices.get(about) ?? 0] ?? (candidates[0] as Candidate);
}

export function doubtsOf(node: Code, choices?: Choices): Doubt[] {
  const doubts = [...nodesOf(node, choices)].filter((each) => each.kind === "doubt");
  return [...new Map(doubts.map((each) => [each.about, each])).values()];
}

export function fieldsOf(node: Code, choices: Choices): Field[] {
  const fields = [...nodesOf(node, choices)].filter((each) => each.kind === "field");
  return [...new Map(fields.map((each) => [`${each.name} ${each.keys}`, each])).values()];
}
