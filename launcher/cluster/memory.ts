// What a rank but the first does with its memory. Rank 0 is planned as one machine is.
import { asLoaded } from "../drafts.ts";
import { LAYOUT } from "../limits.ts";
import { stagingBytes, TENSOR_BYTES, tensorCount } from "../model/budget.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, slotBytes } from "../model/plan.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import { readerCount } from "../streaming/pipeline-settings.ts";

/** Measured: an engine's code and stacks, and MPI's. */
const PROCESS_BYTES = 30e6;

export interface RankPlan {
  /** Slots a layer. */
  readonly cap: number;
  readonly ram_bytes: number;
  readonly budget_bytes: number;
  readonly fits: boolean;
}

/** Its memory with so many slots a layer. */
function workerMemory(checkpoint: Checkpoint, plan: Plan, settings: Settings): (cap: number) => number {
  const layers = asLoaded(checkpoint, settings).inventory.expertLayers.map((layer) => {
    const parts = layer.expert(0);
    const { columns: width = 0, rows: inner = 0 } = parts[0] ?? {};
    const packed = Math.ceil((width + inner) / LAYOUT.packedColumns) * LAYOUT.packedBytes;
    return {
      count: layer.count,
      slot: slotBytes(checkpoint, layer, settings) + 3 * LAYOUT.roomSlack,
      scratch: plan.chunk * (packed + 4 * (width + layer.active * (width + inner))),
      staged: Math.max(...parts.map((part) => stagingBytes(part, checkpoint.storedFormat(part), "f32"))),
    };
  });
  const largest = (key: "slot" | "scratch" | "staged"): number => Math.max(...layers.map((layer) => layer[key]));
  const streaming = readerCount(settings) * largest("staged") + LAYOUT.spareSlots * largest("slot");
  const fixed = PROCESS_BYTES + TENSOR_BYTES * tensorCount(checkpoint) + largest("scratch") + streaming;
  return (cap) => layers.reduce((bytes, { count, slot }) => bytes + Math.min(cap, count) * slot, fixed);
}

/** The most slots that the budget holds, or those of --cap. */
function planWorker(memory: (cap: number) => number, plan: Plan, settings: Settings, budget: number): RankPlan {
  let cap = Math.min(settings.cap || Infinity, plan.experts_per_layer);
  while (!settings.cap && cap > 1 && memory(cap) > budget) cap--;
  return { cap, ram_bytes: memory(cap), budget_bytes: budget, fits: memory(cap) <= budget };
}

/** Rank 0's is the plan itself. */
export function planRanks(
  checkpoint: Checkpoint,
  plan: Plan,
  settings: Settings,
  budgets: readonly number[],
): RankPlan[] {
  const memory = workerMemory(checkpoint, plan, settings);
  const { cap, ram_bytes, budget_bytes, fits } = plan;
  return budgets.map((budget, rank) =>
    rank === 0 ? { cap, ram_bytes, budget_bytes, fits } : planWorker(memory, plan, settings, budget),
  );
}

export function workerShortfall(who: string, { ram_bytes, budget_bytes }: RankPlan): string {
  return `${who} needs ${formatBytes(ram_bytes)}, but its budget is ${formatBytes(budget_bytes)}. Pass --rank-ram ${Math.ceil(ram_bytes / 1e7) / 100}, or use --quant, a lower --chunk or a lower --cap.`;
}
