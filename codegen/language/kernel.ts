// Typed signatures of the hand-written kernels. Blocks call kernels through these, never through C text.
import type { Argument, BufferType, Member, Term } from "../model.ts";
import { Mistake, under } from "./mistake.ts";
import { Bool, type BoolLike, Float, type FloatLike, Int, type IntLike, type Value } from "./values.ts";

/** Something that a block declared. */
export interface Handle<Type extends Member["type"]> {
  readonly member: Member & { readonly type: Type };
}

export interface Matrix extends Handle<"matrix"> {
  readonly rows: Int;
  readonly columns: Int;
}

/** `width` values for each row of the batch. */
export interface Rows<Type extends BufferType = "float"> extends Handle<Type> {
  readonly width: Int;
}

/** Where the head writes. */
export const LOGITS = Symbol("logits");

interface Scalars {
  int: IntLike;
  float: FloatLike;
  bool: BoolLike;
  /** A C string. All but letters, digits and _ becomes _. */
  word: string;
  floats: Handle<"float"> | typeof LOGITS;
  int32s: Handle<"int32">;
  bytes: Handle<"byte">;
  routes: Handle<"route">;
  matrix: Handle<"matrix">;
  vector: Handle<"vector">;
  integers: Handle<"integers">;
  table: Handle<"table">;
  state: Handle<"state">;
  experts: Handle<"experts">;
}

type Parameters = Readonly<Record<string, Parameter>>;
/** With a `?`, it may be left out, and is then zero or NULL. */
type Parameter = keyof Scalars | `${keyof Scalars}?` | Struct | List;

export interface Struct<Fields extends Parameters = Parameters> {
  readonly struct: string;
  readonly fields: Fields;
}

export interface List<Item extends Struct = Struct> {
  readonly list: Item;
}

type ValueOf<P> = P extends keyof Scalars
  ? Scalars[P]
  : P extends `${infer Name extends keyof Scalars}?`
    ? Scalars[Name] | undefined
    : P extends Struct<infer Fields>
      ? Arguments<Fields>
      : P extends List<infer Item>
        ? readonly ValueOf<Item>[]
        : never;

type Optional<P> = { [Name in keyof P]: P[Name] extends `${string}?` ? Name : never }[keyof P];

export type Arguments<P extends Parameters> = { readonly [Name in Exclude<keyof P, Optional<P>>]: ValueOf<P[Name]> } & {
  readonly [Name in Optional<P>]?: ValueOf<P[Name]>;
};

export interface Kernel<P extends Parameters = Parameters> {
  readonly name: string;
  /** Under native/kernels. */
  readonly header: string;
  /** In the order of the C function, after its `run`. */
  readonly parameters: P;
}

/** These go into C as they are, not as literals. */
function checked(text: string, pattern: RegExp, what: string): string {
  if (!pattern.test(text)) throw new Mistake("", `${JSON.stringify(text)} is not a valid ${what} in C`);
  return text;
}

function identifier(name: string): string {
  return checked(name, /^[A-Za-z_]\w*$/, "name");
}

export function kernel<const P extends Parameters>(name: string, header: string, parameters: P): Kernel<P> {
  return { name: identifier(name), header: checked(header, /^\w[\w-]*(\/\w[\w.-]*)*\.h$/, "header"), parameters };
}

export function struct<const Fields extends Parameters>(name: string, fields: Fields): Struct<Fields> {
  Object.keys(fields).forEach(identifier);
  return { struct: identifier(name), fields };
}

/** Passed as a count and an array. */
export function listOf<Item extends Struct>(item: Item): List<Item> {
  return { list: item };
}

export function lowerArguments(
  parameters: Parameters,
  values: Readonly<Record<string, unknown>>,
  lower: (value: Value) => Term,
): [string, Argument][] {
  return Object.entries(parameters).map(([name, parameter]) => [
    name,
    under(name, () => lowerArgument(parameter, values[name], lower)),
  ]);
}

function lowerArgument(declared: Parameter, value: unknown, lower: (value: Value) => Term): Argument {
  const parameter = typeof declared === "string" ? declared.replace("?", "") : declared;
  if (value === undefined) {
    if (parameter === declared) throw new Mistake("", "is missing");
    return { kind: ["int", "float", "bool"].includes(parameter as string) ? "zero" : "nothing" };
  }
  if (parameter === "int") return { kind: "value", value: lower(Int.of(value as IntLike)) };
  if (parameter === "float") return { kind: "value", value: lower(Float.of(value as FloatLike)) };
  if (parameter === "bool") return { kind: "value", value: lower(Bool.of(value as BoolLike)) };
  if (parameter === "word") return { kind: "word", text: String(value).replace(/\W/g, "_") };
  if (value === LOGITS) return { kind: "logits" };
  if (typeof parameter === "string") return { kind: "member", member: (value as Handle<Member["type"]>).member };
  if ("list" in parameter) {
    const items = (value as unknown[]).map((item) => lowerArgument(parameter.list, item, lower));
    return { kind: "list", type: parameter.list.struct, items };
  }
  const fields = lowerArguments(parameter.fields, value as Record<string, unknown>, lower);
  return { kind: "struct", type: parameter.struct, fields };
}
