// Turns --ranks and --hostfile into machines before a model is planned, and the plan into each rank's flags.
import { Refusal } from "../errors.ts";
import type { Host } from "../host.ts";
import { budgetBytes } from "../model/budget.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Plan } from "../model/plan.ts";
import { sayNoEffect } from "../settings/status.ts";
import type { Settings } from "../settings.ts";
import { probeHosts, type RankHost, rankCount } from "./hosts.ts";
import { planRanks, workerShortfall } from "./memory.ts";
import { findMpirun, mpirunWords } from "./mpirun.ts";

/** For mpirun to reach every machine. */
const STARTING_S = 60;

export interface Rank extends RankHost {
  readonly budget_bytes: number;
  readonly threads: number;
}

export interface Cluster {
  readonly executable: string;
  /** Such as "Open MPI 4.1.4". */
  readonly mpi: string;
  /** The words ahead of the executable. */
  readonly mpirun: readonly string[];
  readonly ranks: readonly Rank[];
}

/** The number of ranks, if the model and the other settings allow it. */
export function checkedRanks({ folder, inventory }: Checkpoint, settings: Settings): number {
  const ranks = rankCount(settings.ranks, settings.hostfile);
  if (ranks === 1) {
    const idle = (["hostfile", "rankRam", "rankTimeout"] as const).filter((name) => settings[name] !== undefined);
    sayNoEffect(settings, idle, "there is one rank, which runs here without MPI; pass --ranks");
  } else if (inventory.expertLayers.length === 0) {
    throw new Refusal(`--ranks is refused: ranks share a model's experts, and ${folder} has none. Leave it out.`);
  } else if ((settings.backend ?? "cpu") !== "cpu") {
    throw new Refusal(`--ranks is refused with --backend ${settings.backend}: ranks compute on their CPUs. Drop one.`);
  }
  return ranks;
}

/** Ranks on one machine divide its memory and cores, unless the user has said what each gets. */
function shareOut(hosts: readonly RankHost[], { ram, rankRam, threads }: Settings): Rank[] {
  return hosts.map((host, rank) => ({
    ...host,
    budget_bytes: budgetBytes((rank > 0 && rankRam) || ram, host.free_bytes / host.neighbours),
    threads: threads ?? Math.max(1, Math.floor(host.cores / host.neighbours)),
  }));
}

export async function findCluster(executable: string, ranks: number, settings: Settings): Promise<Cluster> {
  const found = findMpirun();
  const mpirun = mpirunWords(found, ranks, settings.hostfile);
  const hosts = await probeHosts(executable, mpirun, ranks, Math.max(STARTING_S, settings.rankTimeout ?? 0));
  return { executable, mpi: found.name, mpirun, ranks: shareOut(hosts, settings) };
}

/** The settings of rank 0, which is then planned as one machine is. */
export function withRanks<Given extends Settings>(given: Given, cluster: Cluster): Given {
  const { budget_bytes, threads } = cluster.ranks[0] as Rank;
  return { ...given, cluster, ranks: cluster.ranks.length, ram: budget_bytes / 1e9, threads };
}

/** Call it before planning a load. With one rank, the settings stay as they are. */
export async function withCluster<Given extends Settings>(
  host: Host,
  checkpoint: Checkpoint,
  given: Given,
): Promise<Given> {
  const ranks = checkedRanks(checkpoint, given);
  return ranks === 1
    ? given
    : withRanks(given, await findCluster(await host.mpiEngine(checkpoint.family), ranks, given));
}

/** Beside those of one machine. Every rank gets the same command line, and finds its own values in it. */
export function rankFlags(checkpoint: Checkpoint, plan: Plan, settings: Settings): string[] {
  const { cluster, rankTimeout } = settings;
  if (!cluster) return [];
  const budgets = cluster.ranks.map(({ budget_bytes }) => budget_bytes);
  const flags = planRanks(checkpoint, plan, settings, budgets).flatMap((planned, rank) => {
    const { host, threads } = cluster.ranks[rank] as Rank;
    if (!planned.fits) throw new Refusal(workerShortfall(`Rank ${rank} on ${host}`, planned));
    return ["--rank-cap", `${planned.cap}`, "--rank-threads", `${threads}`];
  });
  return rankTimeout ? [...flags, "--rank-timeout", `${rankTimeout}`] : flags;
}
