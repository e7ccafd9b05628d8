// `npm run bench:families -- --stream`: one family at a quarter of its size.
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { formatBytes } from "../../launcher/progress.ts";
import { WORKLOAD } from "../workload.ts";
import { CONTEXT, coldRun, modelBytes, quarterBudget, type RunStats } from "./cold-run.ts";

const STEPS = 16;

export const STREAM_HEADINGS = ["Model", "--ram", "Slots", "Peak / --ram", "Decode/s", "Phases / turn"];

function phaseShare({ prefill, decode }: RunStats["phases"]): number {
  return 1 - (prefill.other_s + decode.other_s) / (prefill.wall_s + decode.wall_s);
}

export function streamingRow(launcher: string, checkpoint: Checkpoint): string[] {
  const ram = quarterBudget(checkpoint);
  const { cap, experts_per_layer, chunk } = planModel(checkpoint, { ram, ctx: CONTEXT }, false);
  // A whole chunk touches all of the scratch.
  const stats = coldRun({ launcher, checkpoint, ram }, chunk, STEPS, WORKLOAD.seed, true);
  return [
    formatBytes(modelBytes(checkpoint)),
    String(ram),
    `${cap} of ${experts_per_layer}`,
    (stats.peak_rss_bytes / (ram * 1e9)).toFixed(3),
    stats.decode_tps.toFixed(1),
    `${(100 * phaseShare(stats.phases)).toFixed(1)}%`,
  ];
}
