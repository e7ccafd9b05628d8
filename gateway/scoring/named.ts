import { z } from "zod";

/** An object of 1 to `most` entries, under names of the user's. */
export function named<Value>(value: z.ZodType<Value>, most: number): z.ZodType<Record<string, Value>> {
  const entries = z
    .record(z.string(), value)
    .refine((all) => Object.keys(all).length >= 1 && Object.keys(all).length <= most, `expected 1 to ${most} entries`)
    .refine((all) => Object.keys(all).every((name) => name.trim() !== ""), "a name is empty");
  // z.record would drop it without a word.
  return z
    .unknown()
    .refine((all) => !Object.hasOwn(Object(all), "__proto__"), "__proto__ can't be a name")
    .pipe(entries);
}
