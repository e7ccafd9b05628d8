import { existsSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { log } from "../launcher/output.ts";
import { run, runForJson } from "./subprocess.ts";
import { GEOMETRY_FILE, type Geometry, modelName, WORKLOAD } from "./workload.ts";

const FORMAT = "int4";

const ourRound = z.object({
  isa: z.string(),
  threads: z.int().positive(),
  prompt_tokens: z.literal(WORKLOAD.promptTokens),
  decode_tokens: z.literal(WORKLOAD.decodeTokens),
  load_s: z.number().nonnegative(),
  prefill_tps: z.number().positive(),
  decode_tps: z.number().positive(),
  peak_rss_bytes: z.number().nonnegative(),
});

export type OurRound = z.infer<typeof ourRound>;

/** Returns the folder of a checkpoint of random weights, and writes it unless the scratch folder has it. */
export function ensureCheckpoint(packageRoot: string, scratch: string, geometry: Geometry): string {
  const folder = join(scratch, `${modelName(geometry, FORMAT)}-${FORMAT}`);
  if (existsSync(folder)) return folder;
  log(`Writing ${folder}`);
  const config = join(packageRoot, GEOMETRY_FILE);
  const args = flags({ config, out: folder, format: FORMAT, seed: WORKLOAD.seed, layers: geometry.num_hidden_layers });
  run("coli-gen synth", process.execPath, [join(packageRoot, "bin/coli-gen.js"), "synth", ...args]);
  return folder;
}

/** `launcher` is the script that starts coli. */
export function measureOurs(launcher: string, model: string, threads: number | undefined): OurRound {
  const args = flags({
    model,
    "prompt-tokens": WORKLOAD.promptTokens,
    "max-tokens": WORKLOAD.decodeTokens,
    ctx: WORKLOAD.context,
    repeats: 1,
    threads,
  });
  return runForJson("coli bench", [launcher, "bench", ...args, "--json"], ourRound);
}

function flags(values: Record<string, string | number | undefined>): string[] {
  return Object.entries(values).flatMap(([name, value]) => (value === undefined ? [] : [`--${name}`, String(value)]));
}
