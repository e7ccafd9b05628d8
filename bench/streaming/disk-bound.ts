// A model that streams, against its budget, its drive and its plan.
import { z } from "zod";
import { median } from "../../launcher/median.ts";
import { planModel } from "../../launcher/model/plan.ts";
import { log } from "../../launcher/output.ts";
import { formatBytes } from "../../launcher/progress.ts";
import { type DiskProbe, probeDisk } from "../../launcher/streaming/probes.ts";
import { percent } from "../report.ts";
import type { Outcome } from "../results.ts";
import { runForJson } from "../subprocess.ts";
import { WORKLOAD } from "../workload.ts";
import type { Check } from "./checks.ts";
import { CONTEXT, coldRun, DECODE_TOKENS, loadFlags, modelBytes, type Streamed, weightsOf } from "./cold-run.ts";

const MB = 1 << 20;
const PROBES: readonly DiskProbe[] = [
  { readers: 4, block: MB },
  { readers: 16, block: MB },
  { readers: 8, block: 4 * MB },
];

/** Rates are a second's, times a token's, and the last three are shares. */
type Turn = Record<"planned" | "drive" | "rate" | "seconds" | "compute" | "read" | "busy" | "hits" | "wasted", number>;

async function bestRate(engine: string, file: string): Promise<number> {
  let best = 0;
  for (const probe of PROBES) {
    const { bytes_per_s, direct } = await probeDisk(engine, file, probe);
    if (!direct) log(`  The file system of ${file} refuses direct reads, so the page cache flatters its rate.`);
    best = Math.max(best, bytes_per_s);
  }
  return best;
}

function plannedRate(model: Streamed): number {
  const plan = z.object({ speed: z.object({ decode_tps: z.number().positive() }) });
  return runForJson("coli plan", [model.launcher, "plan", ...loadFlags(model), "--measure", "--usage", "off"], plan)
    .speed.decode_tps;
}

export function describeBudget({ checkpoint, ram }: Streamed): string {
  const bytes = modelBytes(checkpoint);
  const { cap, experts_per_layer } = planModel(checkpoint, { ram, ctx: CONTEXT }, false);
  const size = `${formatBytes(bytes)}, ${(bytes / ram / 1e9).toFixed(1)} times its --ram ${ram}`;
  return `the model is ${size}, which caches ${cap} of ${experts_per_layer} experts a layer; cold page cache.`;
}

export async function measureDiskBound(model: Streamed, engine: string, rounds: number): Promise<Outcome> {
  const plan = planModel(model.checkpoint, { ram: model.ram, ctx: CONTEXT }, false);
  const expertBytes = plan.expert_bytes / plan.experts;

  log("  Timing prefill");
  const long = coldRun(model, WORKLOAD.promptTokens, 2, WORKLOAD.seed, true);
  const { prefill } = long.phases;
  // One pass leases each expert that it needs once. Several passes can't need more than there are.
  const needed = Math.min(prefill.expert_hits + prefill.expert_misses, plan.experts);

  log("  Timing decode");
  const turns: Turn[] = [];
  let before = await bestRate(engine, weightsOf(model.checkpoint));
  for (let round = 1; round <= rounds; round++) {
    const planned = plannedRate(model);
    const { decode } = coldRun(model, 1, DECODE_TOKENS, round).phases;
    const after = await bestRate(engine, weightsOf(model.checkpoint));
    const drive = (before + after) / 2;
    before = after;
    const neededBytes = decode.expert_misses * expertBytes;
    turns.push({
      planned,
      drive,
      rate: decode.bytes_read / decode.wall_s,
      seconds: decode.wall_s / DECODE_TOKENS,
      compute: (decode.wall_s - decode.expert_wait_s) / DECODE_TOKENS,
      read: neededBytes / drive / DECODE_TOKENS,
      busy: decode.expert_disk_s / decode.wall_s,
      hits: decode.expert_hits / (decode.expert_hits + decode.expert_misses),
      wasted: Math.max(0, 1 - neededBytes / Math.max(1, decode.bytes_read)),
    });
  }

  const checks: Check[] = [
    { measure: "peak", samples: [{ value: long.peak_rss_bytes, against: model.ram * 1e9 }] },
    { measure: "rate", samples: turns.map((turn) => ({ value: turn.rate, against: turn.drive })) },
    {
      measure: "token",
      samples: turns.map((turn) => ({ value: turn.seconds, against: Math.max(turn.compute, turn.read) })),
    },
    { measure: "prefill", samples: [{ value: Math.round(prefill.bytes_read / expertBytes), against: needed }] },
    { measure: "plan", samples: turns.map((turn) => ({ value: turn.planned, against: 1 / turn.seconds })) },
  ];
  const typical = (name: keyof Turn): number => median(turns.map((turn) => turn[name]));
  const ms = (name: "compute" | "read"): string => `${(1000 * typical(name)).toFixed(0)} ms`;
  const notes = [
    describeBudget(model),
    `prefill of ${WORKLOAD.promptTokens} tokens in ${prefill.wall_s.toFixed(1)} s; forward passes: ${prefill.forwards}.`,
    `decode of ${DECODE_TOKENS} tokens, with the drive measured before and after; turns: ${rounds}. A token computes ` +
      `for ${ms("compute")} (its time less its waits), and its misses take ${ms("read")} at the drive's rate.`,
    `hits ${percent(typical("hits"))}; reading ${percent(typical("busy"))} of the time; ` +
      `${percent(typical("wasted"))} of the bytes read were not needed.`,
  ];
  return { threads: long.threads, measurements: [], checks, notes };
}
