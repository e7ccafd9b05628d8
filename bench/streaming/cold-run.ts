// A fresh `coli run` within a budget, on files that the page cache doesn't hold.
import { closeSync, fsyncSync, openSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { engineFlags } from "../../launcher/engine/client.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { RELAY } from "../processes.ts";
import { randomTokens, seededBytes } from "../random.ts";
import { run, runForJson } from "../subprocess.ts";
import { WORKLOAD } from "../workload.ts";

export const DECODE_TOKENS = 32;
export const CONTEXT = WORKLOAD.promptTokens + DECODE_TOKENS + 1;

export interface Streamed {
  /** The Node script that starts coli. */
  readonly launcher: string;
  readonly checkpoint: Checkpoint;
  /** In GB. */
  readonly ram: number;
  readonly threads?: number | undefined;
}

const count = z.number().min(0);
const phase = z.object({
  wall_s: count,
  expert_disk_s: count,
  expert_wait_s: count,
  other_s: count,
  bytes_read: count,
  expert_hits: count,
  expert_misses: count,
  forwards: count,
});
const stats = z.object({
  threads: count,
  decode_tps: count,
  peak_rss_bytes: count,
  phases: z.object({ prefill: phase, decode: phase }),
});

export type RunStats = z.infer<typeof stats>;

export function weightsOf({ folder }: Checkpoint): string {
  return join(folder, "model.safetensors");
}

export function modelBytes(checkpoint: Checkpoint): number {
  const { dense_bytes, expert_bytes, table_bytes } = planModel(checkpoint, {}, false);
  return dense_bytes + expert_bytes + table_bytes;
}

/** In GB: a quarter of the model, or less on a small machine; but no less than it needs with that chunk, or with any. */
export function quarterBudget(checkpoint: Checkpoint, chunk?: number): number {
  const { budget_bytes } = planModel(checkpoint, {}, false);
  const least = planModel(checkpoint, { ctx: CONTEXT, ram: 1e-9, chunk }, false).ram_bytes;
  return Math.max(Math.floor(Math.min(modelBytes(checkpoint) / 4, budget_bytes) / 1e6), Math.ceil(least / 1e6)) / 1e3;
}

/** Needs no privileges, but GNU dd. Pages that are still to be written would stay. */
export function evict(file: string): void {
  const descriptor = openSync(file, "r");
  try {
    fsyncSync(descriptor);
  } finally {
    closeSync(descriptor);
  }
  run("dd", "dd", [`if=${file}`, "iflag=nocache", "count=0", "status=none"]);
}

export function loadFlags({ checkpoint, ram, threads }: Streamed): string[] {
  return [...engineFlags({ model: checkpoint.folder, ram, ctx: CONTEXT, threads }), "--no-tune-profile", "--json"];
}

/** Variables such as PILOT reach it. With `relayed`, its peak memory doesn't start from this process's. */
export function coldRun(model: Streamed, prompt: number, steps: number, seed: number, relayed = false): RunStats {
  evict(weightsOf(model.checkpoint));
  const ids = randomTokens(seededBytes(seed), prompt, model.checkpoint.sizes.vocabulary).join(",");
  // At this temperature the reply is random too. Its first token comes from the prompt.
  const request = engineFlags({ ids, "max-tokens": steps + 1, temp: 1e6, seed, "ignore-eos": true });
  const args = [
    ...(relayed ? ["-e", RELAY] : []),
    model.launcher,
    "run",
    ...loadFlags(model),
    "--usage",
    "off",
    ...request,
  ];
  return runForJson("coli run", args, z.object({ stats }), { env: { ...process.env, COLI_USAGE: "off" } }).stats;
}
