// The flags and the report that `coli plan` has for a cluster.
import type { Command } from "commander";
import { UsageError } from "../errors.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, shortfall } from "../model/plan.ts";
import { print, printJson, table } from "../output.ts";
import { formatBytes } from "../progress.ts";
import { real } from "../setting-types.ts";
import { type Settings, typedOption } from "../settings.ts";
import { describeRate } from "../streaming/machine-rates.ts";
import { type ClusterForecast, clusterForecast, type RankForecast } from "./forecast.ts";
import { checkedRanks } from "./launch.ts";
import { workerShortfall } from "./memory.ts";

/** 10 Gigabit Ethernet, through the kernel's TCP. */
const [LINK_GBIT, LINK_US] = [10, 50];

const ASSUMPTIONS = {
  linkGbit: ["--link-gbit <GBIT>", `with --ranks, the link's Gbit/s; by default ${LINK_GBIT}`, 1e-6],
  linkUs: ["--link-us <US>", `with --ranks, the link's latency one way, in microseconds; by default ${LINK_US}`, 0],
  memoryRate: ["--memory-rate <GB>", "with --ranks, each machine's memory in GB/s; by default this one's", 1e-6],
  diskRate: ["--disk-rate <GB>", "with --ranks, each machine's drives in GB/s; by default this one's", 1e-6],
} as const;

export type ClusterPlanOptions = Settings & { readonly [Name in keyof typeof ASSUMPTIONS]?: number } & {
  readonly measure?: boolean;
  readonly json?: boolean;
};

export function withAssumptions(command: Command): Command {
  for (const [flag, help, least] of Object.values(ASSUMPTIONS))
    command.addOption(typedOption(flag, help, real(least, 1e9, least ? "a number above 0" : "a number from 0")));
  return command;
}

/** How many the plan is for. */
export function plannedRanks(checkpoint: Checkpoint, options: ClusterPlanOptions): number {
  const ranks = checkedRanks(checkpoint, options);
  if (ranks > 1) return ranks;
  for (const [name, [flag]] of Object.entries(ASSUMPTIONS))
    if (name in options)
      throw new UsageError(`${flag.split(" ")[0]} describes a cluster, so it needs --ranks 2 or more.`);
  return 1;
}

function rounded(value: number): string {
  return value.toLocaleString("en", { maximumSignificantDigits: 2 });
}

/** The other ranks differ by an expert here and there, so the fullest stands for all. */
function rankRows(ranks: readonly RankForecast[]): string[][] {
  const row = (name: string, rank: RankForecast): string[] => [
    name,
    `${formatBytes(rank.ram_bytes)} of ${formatBytes(rank.budget_bytes)}`,
    `${rank.experts}`,
    `${(100 * rank.heat).toFixed(1)}%`,
    formatBytes(rank.cache_bytes),
    formatBytes(rank.disk_bytes),
  ];
  const fullest = ranks.slice(1).reduce((most, rank) => (rank.experts > most.experts ? rank : most));
  return [
    ["Rank", "Memory", "Experts", "Picks", "Cached", "On disk"],
    row("0", ranks[0] as RankForecast),
    row(ranks.length > 2 ? `1 to ${ranks.length - 1}, each` : "1", fullest),
  ];
}

function speedRows({ decode_tps, link_s, one_machine_tps, link, memory, disk, ...rest }: ClusterForecast): string[][] {
  const alone = one_machine_tps ? `; rank 0 alone would do ${rounded(one_machine_tps)}` : "";
  const unknown = !memory.bytes_per_s || disk?.bytes_per_s === null ? "; pass --memory-rate and --disk-rate" : "";
  const cost = link_s === null ? "" : `, which adds ${rounded(1000 * link_s)} ms to a token`;
  const basis = rest.history ? `by ${rest.history}` : "if all experts are equally likely";
  const hits = `${(100 * rest.hit_rate).toFixed(0)}% ${basis}, so a token reads ${formatBytes(rest.read_bytes)}`;
  return [
    [
      "Decode",
      decode_tps ? `about ${rounded(decode_tps)} tokens/s, a machine for each rank${alone}` : `not predicted${unknown}`,
    ],
    [
      "  Traffic",
      `${formatBytes(rest.bytes_per_token)} a token, in ${rest.round_trips_per_token.toFixed(1)} round trips`,
    ],
    [
      "  Link",
      `${+(link.bytes_per_s * 8e-9).toPrecision(6)} Gbit/s and ${+(link.latency_s * 1e6).toPrecision(6)} µs${cost}`,
    ],
    ["  Memory", describeRate(memory)],
    ...(disk
      ? [
          ["  Drives", describeRate(disk)],
          ["  Cache hits", hits],
        ]
      : []),
  ];
}

/** `heading` are the rows on the model itself. */
export async function printClusterPlan(
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  options: ClusterPlanOptions & { readonly ranks: number },
  heading: readonly string[][],
): Promise<void> {
  const { linkGbit = LINK_GBIT, linkUs = LINK_US, memoryRate, diskRate } = options;
  const cluster = await clusterForecast(host, checkpoint, plan, options, {
    link: { bytes_per_s: (linkGbit * 1e9) / 8, latency_s: linkUs / 1e6 },
    memory: memoryRate && memoryRate * 1e9,
    disk: diskRate && diskRate * 1e9,
    measureAgain: options.measure ?? false,
  });
  const short = cluster.ranks.find(({ fits }) => !fits);
  if (options.json) return printJson({ ...plan, fits: !short, speed: { decode_tps: cluster.decode_tps }, cluster });
  const why =
    short && (plan.fits ? workerShortfall("Each rank but the first", short) : `On rank 0: ${shortfall(plan)}`);
  const dense = ["Dense weights", `${formatBytes(plan.dense_bytes)}, on rank 0`];
  print(`${table([...heading, dense, ...speedRows(cluster)])}\n\n${table(rankRows(cluster.ranks))}`);
  print(why ? `It does not fit. ${why}` : "It fits.");
}
