// What a model would take on a GPU, from the declarations that the engine binds.
import { LAYOUT } from "../limits.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type ExpertLayer, stateBytes, type Weight } from "../model/declarations.ts";
import type { Settings } from "../settings.ts";
import { type Demand, deviceBytes } from "./offload.ts";

/** What the plan for the CPU has worked out already. */
export interface Footprint {
  readonly context: number;
  readonly chunk: number;
  readonly drafts: boolean;
  /** With the bytes of a slot. */
  readonly layers: readonly (ExpertLayer & { readonly bytes: number })[];
  bytesOf(weight: Weight): number;
}

/** As COLI_WHOLE_MOST_EXPERTS, ColiJob and ColiDeviceExpert in native/shaders/. */
const WHOLE_MOST_EXPERTS = 2048;
const JOB_BYTES = 12;
const EXPERT_ENTRY_BYTES = 48;

function sum<Item>(items: readonly Item[], value: (item: Item) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}

/** No less than coli_whole_bytes: vectors, scratch, a pass's own buffers and the sessions' state. */
function workingBytes(
  { inventory, sizes }: Checkpoint,
  footprint: Footprint,
  exact: boolean,
): (sessions: number) => number {
  const { context, chunk, drafts, layers, bytesOf } = footprint;
  const fixed = [
    ...inventory.weights.filter(({ kind }) => kind === "vector").map(bytesOf),
    ...[...inventory.scratchRowBytes.values(), 4, 4].map((rowBytes) => chunk * rowBytes),
    ...layers.map(({ count }) => count * EXPERT_ENTRY_BYTES),
    (Math.floor(chunk / 2) + 2) * Math.max(0, ...layers.map(({ count }) => count)) * JOB_BYTES,
  ];
  const states = inventory.states.flatMap((state) =>
    Array<number>(drafts && state.extent === "sequence" ? 2 : 1).fill(stateBytes(state, context, exact)),
  );
  const [once, each] = [sum(fixed, deviceBytes), sum(states, deviceBytes)];
  return (sessions) =>
    once + sessions * each + deviceBytes(4 * Math.min(chunk, sessions + LAYOUT.logitRows) * sizes.logits);
}

/** As coli_whole_obstacle. */
function wholeObstacle({ family }: Checkpoint, layers: Demand["layers"], settings: Settings): string | undefined {
  const { topk, topp = 0 } = settings;
  if (!family.backends.vulkan.parts.includes("whole-token")) return "some of this family's kernels have no shader";
  if (layers.length > 0 && (topk || (topp > 0 && topp < 1))) return "routes are trimmed";
  if (layers.some(({ count }) => count > WHOLE_MOST_EXPERTS)) return `a layer has over ${WHOLE_MOST_EXPERTS} experts`;
  return layers.some(({ mixed }) => mixed) ? "a layer's experts differ in format" : undefined;
}

export function demandOf(checkpoint: Checkpoint, footprint: Footprint, settings: Settings): Demand {
  const { bytesOf } = footprint;
  const onDevice = (weights: readonly Weight[]): number => sum(weights, (weight) => deviceBytes(bytesOf(weight)));
  const layers = footprint.layers.map(({ count, bytes, expert }) => {
    const experts = Array.from({ length: checkpoint.hasHeaders ? count : 1 }, (_, index) => expert(index));
    const formats = new Set(experts.map((parts) => JSON.stringify(parts.map((part) => checkpoint.storedFormat(part)))));
    return { count, mixed: formats.size > 1, expert: { ram: bytes, vram: Math.max(...experts.map(onDevice)) } };
  });
  const matrices = checkpoint.inventory.weights.filter(({ kind }) => kind === "matrix");
  const multiplied = matrices.filter(({ gpu }) => gpu);
  const moved = multiplied.filter(({ gpu }) => gpu === "moved");
  const obstacle = wholeObstacle(checkpoint, layers, settings);
  const whole = {
    ram: sum(matrices, bytesOf),
    vram: onDevice(matrices),
    workingBytes: workingBytes(checkpoint, footprint, settings.exact ?? false),
  };
  return {
    dense: { ram: sum(moved, bytesOf), vram: onDevice(multiplied) },
    whole: obstacle ? undefined : whole,
    wholeObstacle: obstacle,
    layers,
    sessions: settings.kvSlots ?? 1,
  };
}
