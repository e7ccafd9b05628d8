// Predicts what the engine will allocate, from the declarations that the engine itself binds.
import { demandOf } from "../backends/demand.ts";
import { type GpuPlan, gpuPlan, ramShift } from "../backends/gpu-plan.ts";
import { levelOf, mostSessions, NO_OFFLOAD, type Offload, placeWithin } from "../backends/offload.ts";
import type { Backend } from "../backends/table.ts";
import { lackedDerived } from "../derived/shard.ts";
import { asLoaded, corpusBytes, draftBytes, draftDepth } from "../drafts.ts";
import { Refusal } from "../errors.ts";
import { LAYOUT, LIMITS } from "../limits.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import { readerCount } from "../streaming/pipeline-settings.ts";
import { budgetBytes, MPI_BYTES, overheadBytes, STREAMING_ALLOWANCE, stagingBytes } from "./budget.ts";
import type { Checkpoint } from "./checkpoint.ts";
import { stateBytes as bytesOfState, type ExpertLayer, type Inventory, type Weight } from "./declarations.ts";
import { type Format, isQuant, quantised, residentScaled, type Scaled, weightBytes } from "./formats.ts";
import { chooseServing, leastServing, type Serving, servingBytes, yieldedSlots } from "./serving.ts";
import { mostTokens, type Tower, towersOf } from "./towers.ts";

/** As `coli plan --json` prints it. */
export interface Plan {
  readonly family: string;
  readonly backend: Backend;
  readonly context: number;
  readonly params_total: number;
  readonly params_active: number;
  /** Routed experts of all layers, and their bytes in memory. */
  readonly experts: number;
  readonly expert_bytes: number;
  readonly dense_bytes: number;
  /** Lookup tables, which stay on disk. */
  readonly table_bytes: number;
  /** A draft head's dense weights and cache, while it drafts. Of the other figures, only memory's include it. */
  readonly head_bytes: number;
  /** Of one session. */
  readonly state_bytes: number;
  readonly slots: number;
  /** A server's budget for copies of sessions, held or on their way. */
  readonly snapshot_bytes: number;
  /** Weights and recurrent state that decoding one token reads. Attention adds to it as the context grows. */
  readonly token_bytes: number;
  readonly scratch_bytes: number;
  readonly cache_bytes: number;
  /** The towers, each with its largest item. `ram_bytes` has them for a server, and where their tokens are set. */
  readonly tower_bytes: number;
  readonly reserved_tower_bytes: number;
  /** Launcher and engine together, with the context full. */
  readonly ram_bytes: number;
  readonly budget_bytes: number;
  readonly vram_bytes: number;
  readonly gpu: GpuPlan | null;
  readonly fits: boolean;
  readonly experts_per_layer: number;
  readonly cap: number;
  readonly chunk: number;
}

const SMALLEST_CHOSEN_CHUNK = 16;
/** Token, position and output index, a span, and a tower's row. */
const BATCH_ROW_BYTES = 3 * 4 + 48 + 8;
/** An item's input is in the launcher, in a frame and in the engine. */
const INPUT_COPIES = 3;
/** Of unified memory that is too small for the model. A cache follows the routes, which experts in VRAM don't. */
const GPU_SHARE_UNASKED = 0.5;

function sum<Item>(items: readonly Item[], value: (item: Item) => number): number {
  return items.reduce((total, item) => total + value(item), 0);
}

function chooseContext({ sizes, inventory: { contextLimit } }: Checkpoint, wanted: number | undefined): number {
  const limit = Math.min(sizes.maxContext, LIMITS.context, contextLimit?.tokens ?? Infinity);
  if (wanted !== undefined && wanted > limit) {
    const reason = contextLimit?.tokens === limit ? `: ${contextLimit.reason}` : "";
    throw new Refusal(`A context of ${wanted} is past this model's limit of ${limit}${reason}. Lower --ctx.`);
  }
  return wanted ?? Math.min(sizes.defaultContext, limit);
}

function residentFormat(checkpoint: Checkpoint, weight: Weight, { quant }: Settings): Format | Scaled {
  if (weight.kind === "vector") return "f32";
  const [stored, wanted] = [checkpoint.storedFormat(weight), quantised(weight, quant)];
  if (typeof stored === "object") return residentScaled(weight, stored, quant);
  if (isQuant(stored) && wanted && wanted !== stored) {
    throw new Refusal(
      `${checkpoint.folder} is already converted to ${stored}. Drop --quant, or start from the original checkpoint.`,
    );
  }
  return wanted ?? stored;
}

export function residentBytes(checkpoint: Checkpoint, weight: Weight, settings: Settings): number {
  if (weight.kind === "integers") return 8 * weight.rows * weight.columns;
  return weightBytes(weight, residentFormat(checkpoint, weight, settings));
}

/** A slot has room for the layer's largest gate, up and down. As coli_bind_expert chooses their formats. */
export function slotBytes(checkpoint: Checkpoint, { count, expert }: ExpertLayer, settings: Settings): number {
  const largest = [0, 0, 0];
  const stored = [0, 0];
  let mixed = false;
  for (let index = 0; index < (checkpoint.hasHeaders ? count : 1); index++) {
    expert(index).forEach((weight, part) => {
      const format = residentFormat(checkpoint, weight, settings);
      largest[part] = Math.max(largest[part] as number, weightBytes(weight, format));
      if (part === 2 || !settings.quant) return;
      mixed ||= !isQuant(format);
      stored[part] = Math.max(stored[part] as number, weightBytes(weight, checkpoint.storedFormat(weight)));
    });
  }
  if (mixed) largest.splice(0, 2, ...stored);
  return sum(largest, Number);
}

/** What streaming takes beside the cache: the readers' staging, look-ahead's spare slots, and each slot's slack. */
function streamingCost(
  checkpoint: Checkpoint,
  layers: readonly { count: number; bytes: number; inHead: boolean }[],
  settings: Settings,
): (cap: number) => number {
  const staged = checkpoint.inventory.expertLayers
    .flatMap(({ expert }) => expert(0))
    .map((weight) =>
      stagingBytes(weight, checkpoint.storedFormat(weight), residentFormat(checkpoint, weight, settings)),
    );
  const readers = readerCount(settings);
  const spares = readers > 0 && settings.pilot !== false ? LAYOUT.spareSlots : 0;
  return (cap) => {
    const streamed = layers.filter(({ count }) => cap < count);
    if (streamed.length === 0) return 0;
    const spareBytes = streamed.findLast(({ inHead }) => !inHead)?.bytes ?? 0;
    const slack = (spares + cap * streamed.length) * 3 * LAYOUT.roomSlack;
    return Math.max(0, readers * Math.max(...staged) + spares * spareBytes + slack - STREAMING_ALLOWANCE);
  };
}

function scratchRowBytes({ weights, expertLayers, scratchRowBytes }: Inventory): number {
  const matrices = [
    ...weights.filter(({ kind }) => kind !== "table"),
    ...expertLayers.flatMap(({ expert }) => expert(0)),
  ];
  const widestInput = matrices.reduce((widest, { columns }) => Math.max(widest, columns), 0);
  return (
    sum([...scratchRowBytes.values()], Number) + Math.ceil(widestInput / LAYOUT.packedColumns) * LAYOUT.packedBytes
  );
}

function towerBytes(checkpoint: Checkpoint, tower: Tower, context: number, settings: Settings): number {
  const tokens = Math.min(mostTokens(settings, tower.modality), context);
  const rowBytes = scratchRowBytes(tower.inventory) + 4 + INPUT_COPIES * 4 * tower.inputWidth;
  const weights = sum(tower.inventory.weights, (weight) => residentBytes(checkpoint, weight, settings));
  return tokens && weights + tokens * (tower.rowsPerToken * rowBytes + 4 * tower.outputWidth);
}

/** A long chunk comes first, since each reads most experts; the cache gets the rest. */
function divide(
  budget: number,
  ramBytes: (cap: number, chunk: number) => number,
  perLayer: number,
  context: number,
  settings: Settings,
): { cap: number; chunk: number } {
  let chunk = Math.min(settings.chunk ?? LAYOUT.defaultChunk, context);
  // Streaming has a cost of its own, so a tiny model may take less memory whole.
  const leastCap = Math.min(settings.cap || (ramBytes(perLayer, chunk) < ramBytes(1, chunk) ? perLayer : 1), perLayer);
  while (!settings.chunk && chunk > SMALLEST_CHOSEN_CHUNK && ramBytes(leastCap, chunk) > budget)
    chunk = Math.ceil(chunk / 2);
  let cap = settings.cap ? leastCap : perLayer;
  while (cap > leastCap && ramBytes(cap, chunk) > budget) cap--;
  return { cap, chunk };
}

export function planModel(opened: Checkpoint, settings: Settings, usesTokenizer: boolean): Plan {
  const checkpoint = asLoaded(opened, settings);
  const { expertLayers, states } = checkpoint.inventory;
  const resident = checkpoint.inventory.weights.filter(({ kind }) => kind !== "table");
  const weights = resident.filter(({ inHead }) => !inHead);
  const tables = checkpoint.inventory.weights.filter(({ kind }) => kind === "table");
  const context = chooseContext(checkpoint, settings.ctx);
  const params = (weight: Weight): number => (weight.kind === "integers" ? 0 : weight.rows * weight.columns);
  const bytes = (weight: Weight): number => residentBytes(checkpoint, weight, settings);
  const cached = expertLayers.map((layer) => ({
    ...layer,
    params: sum(layer.expert(0), params),
    bytes: slotBytes(checkpoint, layer, settings),
  }));
  const layers = cached.filter(({ inHead }) => !inHead);

  const denseBytes = sum(weights, bytes);
  const denseHeadBytes = sum(resident, bytes) - denseBytes;
  const stateBytes = sum(states, (state) => bytesOfState(state, context, settings.exact ?? false));
  const rowBytes = scratchRowBytes(checkpoint.inventory) + BATCH_ROW_BYTES;
  const towers = towersOf(checkpoint).map((tower) => ({
    bytes: towerBytes(checkpoint, tower, context, settings),
    reserved: settings.serves || settings[`${tower.modality}Tokens`] !== undefined,
  }));
  const reservedTowerBytes = sum(towers, ({ bytes, reserved }) => (reserved ? bytes : 0));
  const foldsTokens = lackedDerived(checkpoint).some(({ derivation }) => derivation?.rule === "folded-tokens");
  const fixedBytes =
    denseBytes +
    denseHeadBytes +
    stateBytes +
    reservedTowerBytes +
    draftBytes(checkpoint, settings) +
    corpusBytes(settings) +
    ((settings.ranks ?? 1) > 1 ? MPI_BYTES : 0) +
    overheadBytes(checkpoint, usesTokenizer || foldsTokens);
  const perLayer = Math.max(0, ...cached.map(({ count }) => count));
  // A history may take more of one layer to the GPU than of another, and no such choice needs more than this.
  const cacheBytes = (cap: number, { held }: Offload, of = cached): number =>
    Math.min(
      sum(of, (layer) => Math.min(cap, layer.count) * layer.bytes),
      of.reduce((total, layer, at) => total + (layer.count - (held[at] ?? 0)) * layer.bytes, 0),
    );
  const streamingBytes = streamingCost(checkpoint, cached, settings);
  const budget = budgetBytes(settings.ram);
  const ramWith = (serving: Serving, offload: Offload): ((cap: number, chunk: number) => number) => {
    const taken = fixedBytes + servingBytes(checkpoint, context, settings, serving);
    const ownsExperts = cacheBytes(1, offload) > 0;
    return (cap, chunk) =>
      taken +
      chunk * rowBytes +
      cacheBytes(cap, offload) +
      (ownsExperts ? streamingBytes(cap) : 0) +
      ramShift(offload, serving.slots, stateBytes, chunk * rowBytes).net;
  };
  const divideWith = (serving: Serving, offload: Offload): { cap: number; chunk: number; ram: number } => {
    const ramBytes = ramWith(serving, offload);
    const { cap, chunk } = divide(budget, ramBytes, perLayer, context, settings);
    return { cap, chunk, ram: ramBytes(cap, chunk) };
  };

  const gpus = (settings.backend === "vulkan" && checkpoint.gpus) || [];
  const { chunk: longest } = gpus.some(({ unified }) => unified)
    ? divideWith(leastServing(settings), NO_OFFLOAD)
    : { chunk: Math.min(settings.chunk ?? LAYOUT.defaultChunk, context) };
  const footprint = {
    context,
    chunk: longest,
    drafts: draftDepth(checkpoint, settings) > 0,
    layers: cached,
    bytesOf: bytes,
  };
  const demand = gpus.length > 0 ? demandOf(checkpoint, footprint, settings) : undefined;
  const used = (offload: Offload, cache: "all" | "least"): number =>
    ramWith(leastServing(settings), offload)(settings.cap || (cache === "all" ? perLayer : 1), longest);
  const level = levelOf(gpus, settings.vram ? settings.vram * 1e9 : undefined);
  const share = settings.vram || settings.cap ? 1 : GPU_SHARE_UNASKED;
  const offload = demand ? placeWithin(demand, gpus, level, { bytes: budget, used }, share) : NO_OFFLOAD;

  // A model that fits whole stays whole, and a --cap stays as it is.
  const least = divideWith(leastServing(settings), offload);
  const yielded = settings.cap || least.cap === perLayer ? 0 : yieldedSlots(states, context, least.cap);
  const room = budget - least.ram + cacheBytes(least.cap, offload) - cacheBytes(least.cap - yielded, offload);
  const afforded = chooseServing(checkpoint, context, settings, room);
  const serving = { ...afforded, slots: mostSessions(offload, afforded.slots) };
  const { cap, chunk, ram } = divideWith(serving, offload);
  const shift = ramShift(offload, serving.slots, stateBytes, chunk * rowBytes);
  const takesAll = demand && cacheBytes(1, offload) === 0;
  const fallbackCap = takesAll ? divideWith(serving, { ...offload, held: [] }).cap : cap;
  const gpu = demand ? gpuPlan(demand, offload, serving.slots, shift, fallbackCap) : null;

  return {
    family: checkpoint.family.id,
    backend: settings.backend ?? "cpu",
    context,
    params_total: sum([...weights, ...tables], params) + sum(layers, (layer) => layer.count * layer.params),
    params_active: sum(weights, params) + sum(layers, (layer) => layer.active * layer.params),
    experts: sum(layers, ({ count }) => count),
    expert_bytes: cacheBytes(perLayer, NO_OFFLOAD, layers),
    dense_bytes: denseBytes,
    table_bytes: sum(tables, bytes),
    head_bytes: denseHeadBytes + cacheBytes(cap, offload) - cacheBytes(cap, offload, layers),
    state_bytes: stateBytes,
    slots: serving.slots,
    snapshot_bytes: serving.snapshotBytes,
    token_bytes:
      sum(weights, (weight) => (weight.lookup || weight.kind === "integers" ? 0 : bytes(weight))) +
      sum(layers, (layer) => layer.active * layer.bytes) +
      sum(states, (state) => (state.extent === "sequence" ? bytesOfState(state, context, true) : 0)),
    scratch_bytes: chunk * rowBytes,
    cache_bytes: cacheBytes(cap, offload, layers),
    tower_bytes: sum(towers, ({ bytes }) => bytes),
    reserved_tower_bytes: reservedTowerBytes,
    ram_bytes: ram,
    budget_bytes: budget,
    vram_bytes: sum(gpu?.devices ?? [], ({ bytes }) => bytes),
    gpu,
    fits: ram <= budget,
    experts_per_layer: perLayer,
    cap,
    chunk,
  };
}

/** Of the experts that are neither cached nor in VRAM, as memory would hold them. */
export function uncachedBytes({ expert_bytes, cache_bytes, gpu }: Plan): number {
  return Math.max(0, expert_bytes - cache_bytes - (gpu?.ram_saved.experts ?? 0));
}

export function shortfall(plan: Plan): string {
  const needed = Math.ceil(plan.ram_bytes / 1e7) / 100;
  const sessions = plan.slots > 1 ? " fewer --kv-slots," : "";
  const snapshots = plan.snapshot_bytes > 0 ? " a lower --snapshot-gb," : "";
  const towers = plan.reserved_tower_bytes > 0 ? " fewer --image-tokens or --audio-tokens," : "";
  const head = plan.head_bytes > 0 ? " --no-mtp," : "";
  return `The model needs ${formatBytes(plan.ram_bytes)}, but the budget is ${formatBytes(plan.budget_bytes)}. Pass --ram ${needed}, or use --quant,${head}${sessions}${snapshots}${towers} a lower --ctx or a lower --cap.`;
}
