// What `coli cluster` asks of the ranks and shows: the start-up of a real run, up to the first weight.
import { withDerived } from "../derived/shard.ts";
import { serveFlags } from "../engine/client.ts";
import { askEngine } from "../engine/process.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Plan } from "../model/plan.ts";
import { table } from "../output.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import type { Cluster, Rank } from "./launch.ts";
import { underMpirun } from "./mpirun.ts";

export interface PlacedRank extends Rank {
  readonly isa: string;
  /** Slots a layer. */
  readonly cap: number;
  /** Of all layers. */
  readonly experts: number;
  readonly expert_bytes: number;
  readonly cache_bytes: number;
  /** Its part of the history's picks. */
  readonly heat: number;
}

export interface Placement {
  readonly fingerprint: string;
  readonly ranks: readonly PlacedRank[];
}

export async function surveyPlacement(
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  cluster: Cluster,
): Promise<Placement> {
  const flags = serveFlags(checkpoint, plan, settings);
  const fields = await withDerived(checkpoint, (derived) =>
    askEngine(cluster.executable, ["cluster", ...flags, ...derived], underMpirun(cluster.mpirun)),
  );
  const ranks = cluster.ranks.map((rank, at) => ({
    ...rank,
    isa: String(fields[`isa.${at}`]),
    cap: Number(fields[`slots.${at}`]),
    experts: Number(fields[`experts.${at}`]),
    expert_bytes: Number(fields[`expert_bytes.${at}`]),
    cache_bytes: Number(fields[`cache_bytes.${at}`]),
    heat: Number(fields[`heat.${at}`]),
  }));
  return { fingerprint: String(fields.fingerprint), ranks };
}

export function hostsTable(ranks: readonly Rank[]): string {
  const rows = ranks.map(({ host, free_bytes, total_bytes, budget_bytes, cores, threads }, at) => [
    `${at}`,
    host,
    `${formatBytes(free_bytes)} of ${formatBytes(total_bytes)}`,
    formatBytes(budget_bytes),
    `${threads} on ${cores} cores`,
  ]);
  return table([["Rank", "Host", "Available", "Budget", "Threads"], ...rows]);
}

export function placementTable({ ranks }: Placement): string {
  const rows = ranks.map(({ host, isa, experts, heat, expert_bytes, cache_bytes }, at) => [
    `${at}`,
    host,
    isa,
    `${experts}`,
    `${(100 * heat).toFixed(1)}%`,
    `${formatBytes(cache_bytes)} of ${formatBytes(expert_bytes)}`,
  ]);
  return table([["Rank", "Host", "Kernels", "Experts", "Picks", "Cached"], ...rows]);
}
