import type { z } from "zod";

/** A mistake in a descriptor. The loader adds the file. */
export class Mistake extends Error {
  constructor(
    readonly field: string,
    readonly problem: string,
  ) {
    super(field ? `${field}: ${problem}` : problem);
  }
}

/** Runs `body`, and names any mistake in it as lying under `field`. */
export function under<T>(field: string, body: () => T): T {
  try {
    return body();
  } catch (error) {
    // Descriptors run without a type check, so a misspelt method or variable arrives as JavaScript's own error.
    if (error instanceof TypeError || error instanceof ReferenceError) throw new Mistake(field, error.message);
    if (!(error instanceof Mistake)) throw error;
    throw new Mistake([field, error.field].filter(Boolean).join("."), error.problem);
  }
}

export function validate<Shape extends z.ZodRawShape>(
  schema: z.ZodObject<Shape, z.core.$strict>,
  value: unknown,
): z.output<typeof schema> {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;
  // A misspelt key is both unknown and missing, and the unknown one is what the author typed.
  const { issues } = result.error;
  const issue = issues.find(({ code }) => code === "unrecognized_keys") ?? (issues[0] as z.core.$ZodIssue);
  if (issue.code === "unrecognized_keys") {
    const known = issue.path.length === 0 ? `; the options are ${Object.keys(schema.shape).join(", ")}` : "";
    throw new Mistake([...issue.path, issue.keys[0]].join("."), `is not an option${known}`);
  }
  throw new Mistake(issue.path.join("."), issue.input === undefined ? "is missing" : issue.message);
}
