// What a model keeps in VRAM: the twin of native/runtime/vulkan/filling.c, for a model without a usage history.
// A history changes which experts those are, but not how many.
import { type Gpu, usableBytes } from "./devices.ts";

/** The same weights, as RAM and as a GPU would hold them. */
export interface Sizes {
  readonly ram: number;
  readonly vram: number;
}

export interface Demand {
  /** `vram` is of the matrices that a GPU multiplies by, and `ram` of those that the CPU then has no use for. */
  readonly dense: Sizes;
  /** The same if the whole token stays on a GPU, for a family and settings that allow it. */
  readonly whole: (Sizes & { workingBytes(sessions: number): number }) | undefined;
  readonly wholeObstacle: string | undefined;
  readonly layers: readonly { readonly count: number; readonly mixed: boolean; readonly expert: Sizes }[];
  readonly sessions: number;
}

export interface Share {
  readonly gpu: Gpu;
  readonly budget: number;
  /** Of weights. */
  bytes: number;
  experts: number;
}

export interface Offload {
  /** The engine's --vram-bytes: no device takes more. */
  readonly level: number;
  readonly shares: readonly Share[];
  readonly dense: Sizes;
  /** Experts of each layer. */
  readonly held: readonly number[];
  readonly whole: Demand["whole"];
}

const NOTHING: Sizes = { ram: 0, vram: 0 };
export const NO_OFFLOAD: Offload = { level: 0, shares: [], dense: NOTHING, held: [], whole: undefined };

/** Of a matrix on a device: shaders read a little past its end. */
export function deviceBytes(bytes: number): number {
  return Math.ceil((bytes + 16) / 256) * 256;
}

/** The level at which the devices together take `total`. What a small one can't hold goes to the others. */
export function levelOf(gpus: readonly Gpu[], total = Infinity): number {
  const rooms = gpus.map(usableBytes).sort((a, b) => a - b);
  let left = total;
  for (const [index, room] of rooms.entries()) {
    const even = Math.floor(left / (rooms.length - index));
    if (even <= room) return Math.max(1, even);
    left -= room;
  }
  return Math.max(1, ...rooms);
}

/** Expert 0 of every layer, then expert 1, until one fits nowhere. A layer's experts are dealt evenly. */
function dealExperts({ layers }: Demand, shares: readonly Share[]): number[] {
  const dealt = layers.map(() => shares.map(() => 0));
  const held = layers.map(() => 0);
  for (let round = 0; layers.some(({ count }) => round < count); round++) {
    for (const [layer, { count, expert }] of layers.entries()) {
      if (round >= count) continue;
      const counts = dealt[layer] as number[];
      let best = -1;
      for (const [at, { bytes, budget }] of shares.entries())
        if (bytes + expert.vram <= budget && (best < 0 || (counts[at] as number) < (counts[best] as number))) best = at;
      const share = shares[best];
      if (!share) return held;
      share.bytes += expert.vram;
      share.experts++;
      counts[best] = (counts[best] as number) + 1;
      held[layer] = round + 1;
    }
  }
  return held;
}

export function place(demand: Demand, gpus: readonly Gpu[], level: number): Offload {
  const shares = gpus.map((gpu) => ({ gpu, budget: Math.min(level, usableBytes(gpu)), bytes: 0, experts: 0 }));
  const first = shares[0] as Share;
  const { whole, layers, sessions } = demand;
  const expertBytes = layers.reduce((bytes, { count, expert }) => bytes + count * expert.vram, 0);
  if (whole && whole.vram + expertBytes + whole.workingBytes(sessions) <= first.budget) {
    first.bytes = whole.vram;
    return { level, shares, dense: whole, held: dealExperts(demand, [first]), whole };
  }
  const dense = demand.dense.vram <= first.budget ? demand.dense : NOTHING;
  first.bytes = dense.vram;
  return { level, shares, dense, held: dealExperts(demand, shares), whole: undefined };
}

/** The whole token is not given up for sessions that nobody asked for. */
export function mostSessions({ whole, shares: [first] }: Offload, wanted: number): number {
  let sessions = wanted;
  while (whole && first && sessions > 1 && first.bytes + whole.workingBytes(sessions) > first.budget) sessions--;
  return sessions;
}

export interface SharedBudget {
  readonly bytes: number;
  /** All that the machine's memory holds, with every other expert cached or with the least cache. */
  used(offload: Offload, cache: "all" | "least"): number;
}

/**
 * On unified memory the GPU and the expert cache draw on one budget. If the model must stream, the GPU takes `share` of
 * what is left beside the dense matrices and the least cache.
 */
export function placeWithin(
  demand: Demand,
  gpus: readonly Gpu[],
  level: number,
  budget: SharedBudget,
  share: number,
): Offload {
  const wanted = place(demand, gpus, level);
  if (!gpus.some(({ unified }) => unified) || budget.used(wanted, "all") <= budget.bytes) return wanted;
  const leastAt = (level: number): number => budget.used(place(demand, gpus, level), "least");
  const denseLevel = Math.max(1, Math.min(level, demand.dense.vram));
  let [low, high] = leastAt(denseLevel) <= budget.bytes ? [denseLevel, level] : [1, denseLevel];
  const limit = budget.bytes - (1 - share) * Math.max(0, budget.bytes - leastAt(low));
  while (low < high) {
    const middle = Math.ceil((low + high) / 2);
    if (leastAt(middle) <= limit) low = middle;
    else high = middle - 1;
  }
  return place(demand, gpus, low);
}
