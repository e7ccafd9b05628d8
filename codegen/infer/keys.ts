// Finds the config key behind each size and setting, by its value and by its words.
import { isRecord } from "../../launcher/files.ts";
import { type Candidate, type Code, call, code, type Field, guess, language, literal, number } from "./code.ts";
import { HARMLESS, TERMS, type Term, type TermName } from "./terms.ts";

/** What a descriptor's field can name. */
export const KEY = /^\w+(\.\w+)*$/;
const USUAL = new Set(Object.values<Term>(TERMS).flatMap(({ keys }) => keys));

type Test = (value: unknown) => boolean;
export const isWhole = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;
export const isSize = (value: unknown): value is number => isWhole(value) && value > 0;
export const isPositive = (value: unknown): value is number => Number.isFinite(value) && (value as number) > 0;
export const isFlag = (value: unknown): value is boolean => typeof value === "boolean";

function flatten(object: Record<string, unknown>, prefix = ""): [string, unknown][] {
  return Object.entries(object).flatMap(([key, value]): [string, unknown][] =>
    isRecord(value) ? flatten(value, `${prefix}${key}.`) : [[prefix + key, value]],
  );
}

/** The object that holds the text model's keys, if the top doesn't. */
function sectionOf(config: Record<string, unknown>): string | undefined {
  return Object.keys(config).find((key) => /^(text|language|llm|lm)\w*config$/.test(key) && isRecord(config[key]));
}

/** A field that reads these keys. `rest` is its bounds and default. */
export function field(name: string, reader: string, keys: readonly string[], rest: Code = ""): Field {
  return { kind: "field", name, keys, definition: [call(language(reader), ...keys.map(literal)), rest] };
}

export class Keys {
  readonly section: string | undefined;
  /** By dotted path, from the section or else from the top. */
  readonly values: ReadonlyMap<string, unknown>;
  private readonly claims = new Map<string, TermName>();

  constructor(config: Record<string, unknown>) {
    this.section = sectionOf(config);
    const { [this.section ?? ""]: inner = {}, ...top } = config;
    this.values = new Map([...flatten(top), ...flatten(isRecord(inner) ? inner : {})]);
  }

  get(key: string | undefined): unknown {
    return key === undefined ? undefined : this.values.get(key);
  }

  number(key: string | undefined): number {
    return Number(this.get(key));
  }

  /** The keys that may matter, whose value passes the test. */
  where(test: Test): string[] {
    return [...this.values].flatMap(([key, value]) => (KEY.test(key) && !HARMLESS.test(key) && test(value) ? key : []));
  }

  /** The term's usual keys, and then those with its words. */
  named(name: TermName, test: Test): string[] {
    const { keys, words, not }: Term = TERMS[name];
    const worded = this.free(name, test).filter(
      (key) => words.every((word) => word.test(key.toLowerCase())) && !not?.test(key.toLowerCase()),
    );
    return [...keys.filter((key) => this.values.has(key) && test(this.get(key))), ...worded];
  }

  /** Keys that nothing else explains. */
  free(name: TermName, test: Test): string[] {
    return this.where(test).filter(
      (key) => !USUAL.has(key) && !/^rope_(scaling|parameters)\./.test(key) && (this.claims.get(key) ?? name) === name,
    );
  }

  /** Free keys that have the words of no term at all. */
  nameless(name: TermName, test: Test): string[] {
    const worded = new Set(Object.keys(TERMS).flatMap((other) => this.named(other as TermName, test)));
    return this.free(name, test).filter((key) => !worded.has(key));
  }

  /** The whole number under these keys. */
  int(name: TermName, found: readonly string[], rest: Code = ""): Field {
    const term: Term = TERMS[name];
    const [key] = found as [string];
    for (const each of found) this.claims.set(each, name);
    const usual = term.keys.includes(key) ? term.keys.slice(0, term.synonyms ?? 0) : [];
    const keys = [...new Set([...found, ...usual.filter((each) => !this.values.has(each))])];
    const twins = this.where((value) => value === this.get(key)).filter((each) => !keys.includes(each));
    return { ...field(name, term.small ? "count" : "int", keys, rest), twins };
  }

  float(name: TermName, key: string): Field {
    return field(name, "float", [key], `.default(${number(this.number(key))})`);
  }

  /** The key with this value and the term's words, if there is one. */
  namedSize(name: TermName, value: number, rest?: Code): Code | undefined {
    const found = this.named(name, (each) => each === value);
    if (found.length === 0) return undefined;
    const usual = found.filter((key) => USUAL.has(key));
    // Publishers keep some sizes in an object of their own, which transformers copies to the top.
    const nested = found.filter((key) => !USUAL.has(key) && key.includes("."));
    if (usual.length > 0) return this.int(name, [...usual, ...nested], rest);
    // Of several, one with an expert's words is likelier to be an expert's.
    const sorted = found.toSorted((a, b) => Number(/expert|moe/.test(b)) - Number(/expert|moe/.test(a)));
    return this.among(name, sorted, rest);
  }

  private among(name: TermName, [key, ...others]: readonly string[], rest?: Code): Code {
    const read = this.int(name, [key as string], rest);
    if (others.length === 0) return read;
    return guess(`the key of ${name}`, `${key}, though ${others.join(" and ")} has the same value`, read);
  }

  /** The key behind a size that the shapes show: by its words, as `derived` from others, or by its value alone. */
  size(
    name: TermName,
    value: number,
    { rest, derived }: { rest?: Code; derived?: Code | false | undefined } = {},
  ): Code {
    const known = this.namedSize(name, value, rest) ?? derived;
    if (known) return known;
    const equal = (each: unknown): boolean => each === value;
    const found = [...new Set([...this.nameless(name, equal), ...this.free(name, equal)])];
    if (found.length > 0) return this.among(name, found, rest);
    const [other] = this.where(equal);
    return other
      ? guess(`the key of ${name}`, `${other}, which has its value`, field(name, "int", [other], rest))
      : guess(`the key of ${name}`, `none has the value ${value}, so every size gets that`, String(value));
  }

  /** The keys that may hold a factor: those with its words, or else any unexplained one. */
  factors(name: TermName): { named: Candidate[]; others: Candidate[] } {
    // No default: one config doesn't show what the key's absence means.
    const candidate = (key: string): Candidate => ({ code: field(name, "float", [key]), says: key });
    const named = this.named(name, isPositive);
    const others = named.length > 0 ? [] : this.nameless(name, (value) => isPositive(value) && value !== 1);
    const plausible = others.filter((key) => this.number(key) > 1e-3 && this.number(key) < 100);
    return { named: named.map(candidate), others: plausible.slice(0, 6).map(candidate) };
  }

  /** A flag whose value the tensors show; a constant if no key has it. */
  flag(name: TermName, value: boolean): Code | undefined {
    const [key] = this.named(name, (each) => each === value);
    return key
      ? field(name, "flag", [key], value && name !== "tied" ? ".default(true)" : "")
      : value
        ? "true"
        : undefined;
  }
}

export function inverse({ code: value, says }: Candidate): Candidate {
  return { code: code`${language("Float")}.of(1).over(${value})`, says: `1 / ${says}` };
}
