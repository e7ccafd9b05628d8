// Each scenario's latest result, in one file, so that scenarios can be run apart and reported together.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { Refusal } from "../launcher/errors.ts";
import { readJsonObject, writeAtomically } from "../launcher/files.ts";
import { SCENARIOS } from "./scenarios.ts";
import { check } from "./streaming/checks.ts";

const positive = z.number().positive();

/** One turn. `limit` is the machine's, in the same unit. */
const sample = z.object({ ours: positive, peer: positive, archive: positive.optional(), limit: positive.optional() });

const measurement = z.object({
  measure: z.enum(["prefill", "decode", "start", "memory"]),
  target: z.object({
    ratio: positive,
    strictly: z.boolean().optional(),
    orShare: positive.optional(),
    leastShare: positive.optional(),
  }),
  samples: z.array(sample).min(1),
});

const result = z.object({
  title: z.string(),
  machine: z.string(),
  date: z.string(),
  measurements: z.array(measurement),
  checks: z.array(check).optional(),
  /** How it was measured. */
  notes: z.array(z.string()),
});

export type Sample = z.infer<typeof sample>;
export type Measurement = z.infer<typeof measurement>;
export type Result = z.infer<typeof result>;
export type Results = Record<string, Result>;

/** What running a scenario yields. */
export type Outcome = Pick<Result, "measurements" | "checks" | "notes"> & { threads: number };

export function resultsFile(scratch: string): string {
  return join(scratch, "results.json");
}

/** In the order of the scenarios' table. */
export function readResults(scratch: string): Results {
  const path = resultsFile(scratch);
  const stored = z.record(z.string(), result).safeParse(existsSync(path) ? readJsonObject(path) : {}).data;
  if (!stored) throw new Refusal(`${path} does not hold this benchmark's results. Move it away and run again.`);
  return Object.fromEntries(Object.keys(SCENARIOS).flatMap((name) => (stored[name] ? [[name, stored[name]]] : [])));
}

export function saveResult(scratch: string, name: string, latest: Result): void {
  const results = { ...readResults(scratch), [name]: result.parse(latest) };
  writeAtomically(resultsFile(scratch), `${JSON.stringify(results, null, 2)}\n`);
}
