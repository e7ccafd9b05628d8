// What `coli plan --ranks N` predicts, for N machines that are alike but for rank 0's memory.
import type { Host } from "../host.ts";
import { budgetBytes } from "../model/budget.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Plan } from "../model/plan.ts";
import type { Settings } from "../settings.ts";
import { overlapOf, storedRatio, tokenWork } from "../streaming/forecast.ts";
import { machineRates, type Rate } from "../streaming/machine-rates.ts";
import { savedUsage } from "../streaming/saved-usage.ts";
import { hitRate, tokenTime } from "../streaming/token-time.ts";
import { planRanks, type RankPlan } from "./memory.ts";
import { placeLayer } from "./placement.ts";
import { clusterTime, type Link, type SharedLayer } from "./token-time.ts";

/** What the user says of the machines. Rates are in bytes a second, and this machine's where they are missing. */
export interface Assumed {
  readonly link: Link;
  readonly memory: number | undefined;
  readonly disk: number | undefined;
  readonly measureAgain: boolean;
}

export interface RankForecast extends RankPlan {
  /** Of all layers. */
  readonly experts: number;
  readonly heat: number;
  readonly cache_bytes: number;
  /** Its other experts, as they are stored. */
  readonly disk_bytes: number;
}

export interface ClusterForecast {
  readonly ranks: readonly RankForecast[];
  readonly link: Link;
  readonly memory: Rate;
  /** Null if no rank streams. */
  readonly disk: Rate | null;
  readonly history: string | null;
  readonly hit_rate: number;
  /** Of decode. `read_bytes` are from all drives together. */
  readonly read_bytes: number;
  readonly bytes_per_token: number;
  readonly round_trips_per_token: number;
  /** Null if a rate is unknown, or a rank doesn't fit. */
  readonly decode_tps: number | null;
  readonly link_s: number | null;
  readonly one_machine_tps: number | null;
}

function sum<Item>(items: readonly Item[], value: (item: Item) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}

async function ratesOf(host: Host, checkpoint: Checkpoint, settings: Settings, assumed: Assumed, streams: boolean) {
  const given = (bytes_per_s: number | undefined): Rate | undefined =>
    bytes_per_s ? { bytes_per_s, source: "given" } : undefined;
  const [memory, disk] = [given(assumed.memory), given(assumed.disk)];
  if (memory && (disk || !streams)) return { memory, disk };
  const here = await machineRates(host, checkpoint, settings, {
    streams: streams && !disk,
    again: assumed.measureAgain,
  });
  const together = here.drives[0] && {
    ...here.drives[0],
    bytes_per_s: sum(here.drives, (drive) => Number(drive.bytes_per_s)),
  };
  return { memory: memory ?? here.memory, disk: disk ?? here.drives.find((drive) => !drive.bytes_per_s) ?? together };
}

export async function clusterForecast(
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings & { readonly ranks: number },
  assumed: Assumed,
): Promise<ClusterForecast> {
  const budget = settings.rankRam ? budgetBytes(settings.rankRam) : plan.budget_bytes;
  const planned = planRanks(checkpoint, plan, settings, Array(settings.ranks).fill(budget));
  const caps = planned.map(({ cap }) => cap);
  const history = savedUsage(checkpoint, settings);
  const alone = tokenWork(checkpoint, plan, settings, storedRatio(checkpoint, plan, settings), history?.usage);
  const layers = checkpoint.inventory.expertLayers.map(
    ({ layer, count, expert }, index): SharedLayer => ({
      ...(alone.layers[index] as SharedLayer),
      experts: count,
      width: expert(0)[0]?.columns ?? 0,
      ranks: placeLayer(count, caps, history?.usage.get(layer), index).map(({ usage, heat }, rank) => {
        const cached = Math.min(usage.length, Number(caps[rank]));
        return { experts: usage.length, cached, heat, hitRate: hitRate(usage.length, cached, usage) };
      }),
    }),
  );
  const heatOf = (layer: SharedLayer): number => sum(layer.ranks, ({ heat }) => heat);
  const ranks = planned.map((rank, at): RankForecast => {
    const held = layers.map((layer) => ({ ...layer, ...(layer.ranks[at] as SharedLayer["ranks"][number]) }));
    const cache = sum(held, (layer) => layer.cached * layer.expertBytes);
    // Slots that its share leaves empty take no memory.
    const empty = sum(layers, (layer) => Math.min(rank.cap, layer.experts) * layer.expertBytes) - cache;
    return {
      ...rank,
      ram_bytes: rank.fits ? rank.ram_bytes - empty : rank.ram_bytes,
      experts: sum(held, ({ experts }) => experts),
      heat: sum(held, ({ heat }) => heat) / sum(layers, heatOf),
      cache_bytes: cache,
      disk_bytes: Math.round(sum(held, (layer) => (layer.experts - layer.cached) * layer.storedBytes)),
    };
  });

  const streams = ranks.some(({ disk_bytes }) => disk_bytes > 0);
  const streamsAlone = plan.cap < plan.experts_per_layer;
  const { memory, disk } = await ratesOf(host, checkpoint, settings, assumed, streamsAlone);
  const rates = { memory: Number(memory.bytes_per_s), disk: Number(disk?.bytes_per_s) };
  const known = (reads: boolean): boolean =>
    ranks.every(({ fits }) => fits) && rates.memory > 0 && (!reads || rates.disk > 0);
  const overlap = overlapOf(settings);
  const { token_s, link_s, ...traffic } = clusterTime(alone.otherBytes, layers, overlap, rates, assumed.link);
  const misses = (layer: SharedLayer): number =>
    layer.active * sum(layer.ranks, (rank) => (rank.heat / heatOf(layer)) * (1 - rank.hitRate));
  return {
    ranks,
    link: assumed.link,
    memory,
    disk: (streams && disk) || null,
    history: history?.path ?? null,
    hit_rate: 1 - sum(layers, misses) / sum(layers, ({ active }) => active),
    read_bytes: Math.round(sum(layers, (layer) => misses(layer) * layer.storedBytes)),
    ...traffic,
    decode_tps: known(streams) ? 1 / token_s : null,
    link_s: known(streams) ? link_s : null,
    one_machine_tps: known(streamsAlone) ? 1 / tokenTime(alone, overlap, rates.memory, rates.disk).token_s : null,
  };
}
