// The GPUs' part of a plan: its figures, its lines in `coli plan`, and the engine's flags.
import type { Plan } from "../model/plan.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import { type Gpu, gpuName } from "./devices.ts";
import type { Demand, Offload } from "./offload.ts";

export interface PlannedGpu extends Pick<Gpu, "index" | "name" | "unified"> {
  readonly budget_bytes: number;
  readonly bytes: number;
  readonly experts: number;
}

/** A draft head's weights count like the model's. */
export interface GpuPlan {
  /** The first has the dense matrices. */
  readonly devices: readonly PlannedGpu[];
  /** No device takes more. */
  readonly limit_bytes: number;
  readonly whole_token: boolean;
  readonly dense_bytes: number;
  readonly experts: number;
  readonly expert_bytes: number;
  /** The whole token's vectors, scratch and state. Otherwise working buffers come out of the reserve. */
  readonly working_bytes: number;
  /** What RAM would hold otherwise. */
  readonly ram_saved: Readonly<Record<"dense" | "experts" | "state", number>>;
  /** Of `ram_bytes`, what GPUs with unified memory hold. */
  readonly unified_bytes: number;
  /** What stays on the CPU, and why. */
  readonly on_cpu: readonly string[];
  /** The engine's --cap. Where all experts are planned for VRAM, it keeps those that a driver refuses within --ram. */
  readonly fallback_cap: number;
}

/** Measured: lavapipe's libraries and pipelines take up to 130 MB. Other drivers are unmeasured. */
const DRIVER_BYTES = 200e6;

/** What the GPUs add to RAM or take off it, besides experts. `scratchBytes` stand for a device's working buffers. */
export function ramShift(
  { shares, dense, whole }: Offload,
  sessions: number,
  stateBytes: number,
  scratchBytes: number,
): { unified: number; savedState: number; net: number } {
  const working = (at: number): number => (!whole ? scratchBytes : at === 0 ? whole.workingBytes(sessions) : 0);
  const unified = shares.reduce((total, { gpu, bytes }, at) => total + (gpu.unified ? bytes + working(at) : 0), 0);
  const savedState = whole ? sessions * stateBytes : 0;
  // Activations reach a card through buffers in RAM.
  const staging = whole ? 0 : shares.filter(({ gpu }) => !gpu.unified).length * scratchBytes;
  const driver = shares.length > 0 ? DRIVER_BYTES : 0;
  return { unified, savedState, net: driver + staging + unified - savedState - dense.ram };
}

function onCpu(demand: Demand, offload: Offload): string[] {
  if (offload.whole) return [];
  const all = demand.layers.reduce((total, { count }) => total + count, 0);
  const left = offload.held.reduce((total, held) => total - held, all);
  const needed = formatBytes(demand.dense.vram);
  return [
    ...(offload.dense.vram === 0 ? [`the dense matrices, as they need ${needed} on the first GPU`] : []),
    ...(left > 0 ? [`${left} of ${all} experts, for lack of room`] : []),
    `attention and routing, as ${demand.wholeObstacle ?? "the model and its state don't fit in one GPU"}`,
  ];
}

export function gpuPlan(
  demand: Demand,
  offload: Offload,
  sessions: number,
  shift: ReturnType<typeof ramShift>,
  fallbackCap: number,
): GpuPlan {
  const { shares, level, whole, dense, held } = offload;
  const ofExperts = (size: "ram" | "vram"): number =>
    demand.layers.reduce((total, { expert }, layer) => total + (held[layer] as number) * expert[size], 0);
  const working = whole?.workingBytes(sessions) ?? 0;
  return {
    devices: shares.map(({ gpu: { index, name, unified }, budget, bytes, experts }, at) => ({
      index,
      name,
      unified,
      budget_bytes: budget,
      bytes: bytes + (at === 0 ? working : 0),
      experts,
    })),
    limit_bytes: level,
    whole_token: whole !== undefined,
    dense_bytes: dense.vram,
    experts: shares.reduce((total, { experts }) => total + experts, 0),
    expert_bytes: ofExperts("vram"),
    working_bytes: working,
    ram_saved: { dense: dense.ram, experts: ofExperts("ram"), state: shift.savedState },
    unified_bytes: shift.unified,
    on_cpu: onCpu(demand, offload),
    fallback_cap: fallbackCap,
  };
}

/** What GPUs leave in RAM of the dense weights, the draft head and all sessions' state. */
export function leftInRam(plan: Plan): Record<"dense" | "head" | "state", number> {
  const { dense = 0, state = 0 } = plan.gpu?.ram_saved ?? {};
  const ofModel = Math.min(dense, plan.dense_bytes);
  return {
    dense: plan.dense_bytes - ofModel,
    head: plan.head_bytes - (dense - ofModel),
    state: plan.slots * plan.state_bytes - state,
  };
}

export function vramBudget({ devices }: GpuPlan): number {
  return devices.reduce((total, { budget_bytes }) => total + budget_bytes, 0);
}

/** Settings of the GPUs that this plan doesn't honour in full. */
export function gpuRemarks({ gpu: planned }: Plan, { backend, gpu, vram = 0, given }: Settings): string[] {
  if (backend !== "vulkan" && Array.isArray(gpu))
    return [`--gpu (${given?.gpu}) has no effect: the back end is the CPU.`];
  // Rounding takes up to a byte off each device's part.
  if (!planned || vramBudget(planned) + planned.devices.length >= vram * 1e9) return [];
  const shared = planned.devices.some(({ unified }) => unified) ? ", and unified memory counts against --ram" : "";
  return [
    `--vram ${vram} is lowered to ${formatBytes(vramBudget(planned))}: it can take only what is free, less a reserve${shared}.`,
  ];
}

/** A plan made without a look at the devices leaves the choice to the engine. */
export function gpuFlags({ gpu }: Plan, { backend }: Settings): Readonly<Record<string, string | number | undefined>> {
  if (backend !== "vulkan") return {};
  if (!gpu) return { backend };
  const devices = gpu.devices.map(({ index }) => index).join();
  return { backend, gpu: devices, "vram-bytes": gpu.limit_bytes, cap: gpu.fallback_cap };
}

export function gpuRows({ gpu, vram_bytes }: Plan): string[][] {
  if (!gpu) return [];
  const part = (name: string, bytes: number, detail = ""): string[][] =>
    bytes > 0 ? [[`  ${name}`, formatBytes(bytes) + detail]] : [];
  return [
    ["In VRAM", `${formatBytes(vram_bytes)} of ${formatBytes(vramBudget(gpu))}`],
    ...part("Dense matrices", gpu.dense_bytes),
    ...part("Experts", gpu.expert_bytes, `: ${gpu.experts} of them`),
    ...part("State, scratch", gpu.working_bytes, ": the whole token stays on the GPU"),
    ...gpu.devices.map((device) => [
      "  Device",
      `${gpuName(device)}: ${formatBytes(device.bytes)}${device.unified ? " of unified memory" : ""}`,
    ]),
    ...gpu.on_cpu.map((text) => ["  On the CPU", text]),
  ];
}
