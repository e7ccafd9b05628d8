import { z } from "zod";
import { Refusal } from "../errors.ts";
import type { ConfigReader } from "../family-table.ts";
import { isRecord } from "../files.ts";
import { LIMITS } from "../limits.ts";

interface Found {
  readonly path: string;
  readonly key: string;
  readonly value: unknown;
}

function spell(value: unknown): string {
  if (value === undefined) return "missing";
  return Array.isArray(value) ? "a list" : isRecord(value) ? "an object" : String(value).slice(0, 200);
}

/** Typed reads of a parsed config.json, with the engine's rules and the engine's words. */
export class JsonConfig implements ConfigReader {
  private section = "";
  private fallback: JsonConfig | undefined;

  constructor(
    readonly path: string,
    private readonly root: Readonly<Record<string, unknown>>,
    /** Every spelling that was looked for, and those that gave a value. */
    readonly asked = new Set<string>(),
    readonly used = new Set<string>(),
  ) {}

  /** A reader that has entered no section. */
  fromTop(): JsonConfig {
    return new JsonConfig(this.path, this.root, this.asked, this.used);
  }

  private member(object: unknown, name: string): unknown {
    if (!isRecord(object)) return undefined;
    if (Object.hasOwn(object, name)) return object[name];
    const otherCase = Object.keys(object).find((key) => key.toLowerCase() === name.toLowerCase());
    if (otherCase) throw new Refusal(`${this.path}: ${otherCase} must be spelt ${name}.`);
    return undefined;
  }

  /** Keys that are absent here are looked for there. */
  fallBackOn(other: JsonConfig): void {
    this.fallback = other;
  }

  find(keys: string): Found {
    const given = keys.split("|");
    const spellings = this.section ? [...given.map((key) => `${this.section}.${key}`), ...given] : given;
    for (const key of spellings) this.asked.add(key);
    for (const key of spellings) {
      const value = key.split(".").reduce<unknown>((object, name) => this.member(object, name), this.root);
      if (value === undefined || value === null) continue;
      this.used.add(key);
      return { path: this.path, key, value };
    }
    const other = this.fallback?.find(keys);
    return other?.value === undefined ? { path: this.path, key: given[0] as string, value: undefined } : other;
  }

  private read<Value>(keys: string, schema: z.ZodType<Value>, expected: string, absent?: Value): Value {
    const { path, key, value } = this.find(keys);
    const result = schema.safeParse(value ?? absent);
    if (result.success) return result.data;
    const shown = typeof value === "string" ? `the text "${spell(value)}"` : spell(value);
    throw new Refusal(`${path}: ${key} is ${shown}, but must be ${expected}.`);
  }

  int(keys: string, min: number, max: number, absent?: number): number {
    return this.read(keys, z.number().int().min(min).max(max), `a whole number from ${min} to ${max}`, absent);
  }

  float(keys: string, positive: boolean, absent?: number): number {
    if (absent !== undefined && this.find(keys).value === undefined) return absent;
    return this.read(
      keys,
      positive ? z.number().positive() : z.number(),
      positive ? "a positive number" : "a finite number",
    );
  }

  flag(keys: string, absent: boolean): boolean {
    return this.read(keys, z.boolean(), "true or false", absent);
  }

  has(key: string): boolean {
    return this.find(key).value !== undefined;
  }

  isNull(key: string): boolean {
    const section = this.section ? this.member(this.root, this.section) : undefined;
    return key.split(".").reduce<unknown>((object, name) => this.member(object, name), section ?? this.root) === null;
  }

  choice(keys: string, names: string): number {
    const found = this.find(keys);
    return found.value === undefined ? 0 : this.indexIn(names, found);
  }

  private indexIn(names: string, { path, key, value }: Found): number {
    const index = names ? names.split("|").indexOf(spell(value)) : -1;
    if (index >= 0) return index;
    throw new Refusal(`${path}: ${key} = ${spell(value)} is not implemented. Supported: ${names || "null"}.`);
  }

  ints(keys: string, names?: string): readonly number[] {
    const { path, key, value } = this.find(keys);
    const items = [value ?? []].flat().map((item) => (names ? this.indexIn(names, { path, key, value: item }) : item));
    const result = z
      .array(z.number().int().min(0).max(LIMITS.listItem))
      .max(2 * LIMITS.layers)
      .safeParse(items);
    if (result.success) return result.data;
    throw new Refusal(
      `${path}: ${key} is ${spell(value)}, but must be a list of whole numbers, at most two for each possible layer.`,
    );
  }

  enter(section: string): void {
    this.section = section;
  }

  pin(keys: string, allowed: string): void {
    this.choice(keys, allowed);
  }
}
