// What a setting is, and the kinds of value that several share.
import { z } from "zod";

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
}

export type ValueType<Value> = Pick<Setting<Value>, "expects" | "schema" | "choices">;

export const number = z.string().trim().min(1).transform(Number);

export function whole(min: number, max = Number.MAX_SAFE_INTEGER): ValueType<number> {
  const expects =
    max === Number.MAX_SAFE_INTEGER ? `a whole number from ${min}` : `a whole number from ${min} to ${max}`;
  return { expects, schema: number.pipe(z.number().int().min(min).max(max)) };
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
