// What a model would take on a GPU, from the declarations that the engine binds.
import { LAYOUT } from "../limits.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { stateBytes, type Weight } from "../model/declarations.ts";
import type { Settings } from "../settings.ts";
import { type Demand, deviceBytes } from "./offload.ts";

/** What the plan for the CPU has worked out already. */
export interface Footprint {
  readonly context: number;
  readonly chunk: number;
  /** Of scratch. */
  readonly rowBytes: number;
  /** With the bytes of a slot. */
  readonly layers: readonly { readonly count: number; readonly bytes: number; expert(index: number): Weight[] }[];
  bytesOf(weight: Weight): number;
}

const MOST_ATTENTION_BYTES = 64 << 20;
const SMALL_TABLES_BYTES = 1 << 20;

function sum<Item>(items: readonly Item[], value: (item: Item) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}

/** Why the whole token can't stay on a GPU, however large it is. */
export function wholeObstacle({ family }: Checkpoint, { topk, topp = 0 }: Settings): string | undefined {
  if (!family.backends.vulkan.parts.includes("whole-token")) return `Vulkan lacks some kernels of ${family.id}`;
  return topk || (topp > 0 && topp < 1) ? "--topk and --topp trim routes on the CPU" : undefined;
}

/** No less than coli_whole_bytes: vectors, scratch, logits and the sessions' state. */
function workingBytes(checkpoint: Checkpoint, footprint: Footprint, settings: Settings, sessions: number): number {
  const { weights, states, scratchRowBytes } = checkpoint.inventory;
  const { context, chunk, rowBytes, bytesOf } = footprint;
  const sizes = states.map((state) => deviceBytes(stateBytes(state, context, settings.exact ?? false)));
  return (
    sum(weights, (weight) => (weight.kind === "vector" ? deviceBytes(bytesOf(weight)) : 0)) +
    (chunk * rowBytes + 256 * scratchRowBytes.size) +
    sessions * sum(sizes, Number) +
    4 * Math.min(chunk, sessions + LAYOUT.logitRows) * checkpoint.sizes.logits +
    Math.min(MOST_ATTENTION_BYTES, Math.max(0, ...sizes) / 2) +
    SMALL_TABLES_BYTES
  );
}

export function demandOf(checkpoint: Checkpoint, footprint: Footprint, settings: Settings): Demand {
  const { bytesOf } = footprint;
  const onDevice = (weights: readonly Weight[]): number => sum(weights, (weight) => deviceBytes(bytesOf(weight)));
  const matrices = checkpoint.inventory.weights.filter(({ kind }) => kind === "matrix");
  const multiplied = matrices.filter(({ gpu }) => gpu);
  const ram = sum(multiplied, (weight) => (weight.gpu === "moved" ? bytesOf(weight) : 0));
  return {
    dense: { ram, vram: onDevice(multiplied) },
    ...(!wholeObstacle(checkpoint, settings) && {
      whole: {
        ram,
        vram: onDevice(matrices),
        workingBytes: (sessions) => workingBytes(checkpoint, footprint, settings, sessions),
      },
    }),
    layers: footprint.layers.map(({ count, bytes, expert }) => ({
      count,
      expert: { ram: bytes, vram: onDevice(expert(0)) },
    })),
    sessions: settings.kvSlots ?? 1,
  };
}
