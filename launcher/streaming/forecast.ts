// What `coli plan` adds to the memory plan: the tiers, and the speed of decode on this machine.
import { leftInRam } from "../backends/gpu-plan.ts";
import type { Host } from "../host.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, planModel, residentBytes, uncachedBytes } from "../model/plan.ts";
import type { Settings } from "../settings.ts";
import { type MachineRates, machineRates } from "./machine-rates.ts";
import { savedUsage } from "./saved-usage.ts";
import { hitRate, type Overlap, type TokenTime, type TokenWork, tokenTime } from "./token-time.ts";
import type { Usage } from "./usage-file.ts";

export interface Tiers {
  readonly ram: Readonly<
    Record<"dense" | "state" | "snapshots" | "scratch" | "towers" | "cache" | "head" | "gpu" | "other", number>
  >;
  /** The experts that the cache has no room for, as they are stored. */
  readonly disk: Readonly<Record<"experts" | "tables", number>>;
}

/** The times are missing, and the speed is null, if a rate is unknown, as a GPU's is, or the model doesn't fit. */
export interface Speed extends MachineRates, Partial<TokenTime> {
  readonly decode_tps: number | null;
  readonly hit_rate: number;
  /** The history that it comes from. Without one, the rate is the usual one for the cache's size. */
  readonly history: string | null;
  /** That a token reads from disk. */
  readonly read_bytes: number;
}

export interface Forecast {
  readonly tiers: Tiers;
  readonly speed: Speed;
}

function sum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function overlapOf({ pipe, pilot }: Settings): Overlap {
  return pipe === false ? "none" : pilot === false ? "experts" : "layer";
}

export function tokenWork(
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  stored: number,
  usage?: Usage,
): TokenWork {
  const { weights, expertLayers } = checkpoint.inventory;
  const denseBytes = new Map<number | undefined, number>();
  for (const weight of weights.filter(({ kind, lookup }) => !lookup && (kind === "matrix" || kind === "vector"))) {
    denseBytes.set(weight.layer, (denseBytes.get(weight.layer) ?? 0) + residentBytes(checkpoint, weight, settings));
  }
  const heldByGpus = Math.floor((plan.gpu?.experts ?? 0) / expertLayers.length);
  const layers = expertLayers.map(({ layer, count, active, expert }) => {
    const expertBytes = sum(expert(0).map((part) => residentBytes(checkpoint, part, settings)));
    return {
      denseBytes: denseBytes.get(layer) ?? 0,
      active,
      hitRate: hitRate(count, plan.cap + heldByGpus, Array.from(usage?.get(layer) ?? [])),
      expertBytes,
      storedBytes: stored * expertBytes,
    };
  });
  return {
    otherBytes: plan.token_bytes - sum(layers.map((layer) => layer.denseBytes + layer.active * layer.expertBytes)),
    layers: layers.map((layer) => ({ ...layer, active: Math.min(layer.active, settings.topk || layer.active) })),
  };
}

/** With --quant, an expert is read as it is stored, and shrinks as it enters the cache. */
export function storedRatio(checkpoint: Checkpoint, plan: Plan, settings: Settings): number {
  if (!settings.quant) return 1;
  return planModel(checkpoint, { ...settings, quant: undefined }, false).expert_bytes / plan.expert_bytes;
}

export async function forecast(
  host: Host,
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  again: boolean,
): Promise<Forecast> {
  const streams = uncachedBytes(plan) > 0;
  const stored = streams ? storedRatio(checkpoint, plan, settings) : 1;
  const { snapshot_bytes: snapshots, scratch_bytes: scratch, cache_bytes: cache } = plan;
  const { dense, head, state } = leftInRam(plan);
  const gpu = plan.gpu?.unified_bytes ?? 0;
  const tiers = {
    ram: {
      dense,
      state,
      snapshots,
      scratch,
      towers: plan.reserved_tower_bytes,
      cache,
      head,
      gpu,
      other: plan.ram_bytes - head - gpu - dense - state - snapshots - scratch - plan.reserved_tower_bytes - cache,
    },
    disk: { experts: Math.round(stored * uncachedBytes(plan)), tables: plan.table_bytes },
  };

  const history = streams ? savedUsage(checkpoint, settings) : undefined;
  const work = tokenWork(checkpoint, plan, settings, stored, history?.usage);
  const rates = await machineRates(host, checkpoint, settings, { streams, again });
  const known = [rates.memory, ...rates.drives].every(({ bytes_per_s }) => bytes_per_s);
  const diskRate = sum(rates.drives.map(({ bytes_per_s }) => Number(bytes_per_s)));
  const time =
    known && plan.fits && !plan.gpu
      ? tokenTime(work, overlapOf(settings), Number(rates.memory.bytes_per_s), diskRate)
      : undefined;
  const picks = sum(work.layers.map(({ active }) => active));
  const speed = {
    decode_tps: time ? 1 / time.token_s : null,
    ...time,
    hit_rate: streams ? sum(work.layers.map((layer) => layer.active * layer.hitRate)) / picks : 1,
    history: history?.path ?? null,
    read_bytes: Math.round(sum(work.layers.map((layer) => layer.active * (1 - layer.hitRate) * layer.storedBytes))),
    ...rates,
  };
  return { tiers, speed };
}
