// What a setting is, and the kinds of value that several share.
import { z } from "zod";
import type { Capability } from "./family-table.ts";
import type { Bounds, EngineSetting } from "./settings/engine-readers.ts";

export interface Setting<Value> {
  readonly flag: string;
  /** Colibrì's spelling of the flag. */
  readonly alias?: string;
  readonly variables?: readonly string[];
  readonly help: string;
  readonly expects: string;
  readonly schema: z.ZodType<Value, string>;
  /** For help and completions. The schema does the checking. */
  readonly choices?: string[];
  /** Of a number. The schema checks them in the launcher, and generated code in an engine. */
  readonly bounds?: Bounds;
  /** A family without it refuses the setting. */
  readonly needs?: Capability;
  /** It is a ceiling, which a family that lacks what it `needs` stays under anyway. */
  readonly isLimit?: true;
  /** It does nothing while all experts are in memory. */
  readonly onlyStreaming?: true;
  /** A value that asks for nothing, besides 0 and off. */
  readonly neutral?: Value;
  /** How its variables are read, if not as its flag is. */
  readonly ofVariables?: ValueType<Value>;
  /** Without it, only the launcher reads the setting. */
  readonly engine?: EngineSetting;
}

export type ValueType<Value> = Pick<Setting<Value>, "expects" | "schema" | "choices" | "bounds">;

export const number = z.string().trim().min(1).transform(Number);

export function whole(min: number, max = Number.MAX_SAFE_INTEGER): ValueType<number> {
  const expects =
    max === Number.MAX_SAFE_INTEGER ? `a whole number from ${min}` : `a whole number from ${min} to ${max}`;
  return { expects, schema: number.pipe(z.number().int().min(min).max(max)), bounds: { whole: true, min, max } };
}

export function real(min: number, max: number, expects: string): ValueType<number> {
  return { expects, schema: number.pipe(z.number().min(min).max(max)), bounds: { whole: false, min, max } };
}

export function oneOf<const Name extends string>(...names: Name[]): ValueType<Name> {
  return { choices: names, expects: names.join(" or "), schema: z.string().trim().toLowerCase().pipe(z.enum(names)) };
}

export const ON_OR_OFF: ValueType<boolean> = {
  expects: "on or off, or 1 or 0",
  schema: z
    .string()
    .trim()
    .pipe(z.stringbool({ falsy: ["0", "off", "none", "no", "false"] })),
};
