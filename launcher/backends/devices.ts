// The GPUs that an engine sees, and those of them that the settings choose.
import { askEngine } from "../engine/process.ts";
import { Refusal } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import type { Host } from "../host.ts";
import { LAYOUT } from "../limits.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import type { Settings } from "../settings.ts";
import { compiledIn, whyAbsent } from "./table.ts";

/** The best first. */
const KINDS = ["discrete", "integrated", "virtual", "software"];

export interface Gpu {
  /** Its number in --gpu. */
  readonly index: number;
  readonly name: string;
  readonly kind: string;
  readonly bytes: number;
  readonly free_bytes: number;
  /** Its memory is the machine's RAM. */
  readonly unified: boolean;
  /** Why the engine can't use it. */
  readonly obstacle: string | null;
}

export interface Devices {
  readonly gpus: readonly Gpu[];
  /** Why there are none, and the way out, in sentences. */
  readonly why: string;
}

/** Bytes that are no UTF-8 become U+FFFD. */
function decoded(text = ""): string {
  return new URLSearchParams(`text=${text.replace(/[+&]/g, encodeURIComponent)}`).get("text") ?? "";
}

/** From the fields of a DEVICES frame. */
export function devicesOf(fields: Readonly<Record<string, string>>): Devices {
  const gpus = Array.from({ length: Number(fields.count) }, (_, index) => ({
    index,
    name: decoded(fields[`name.${index}`]),
    kind: String(fields[`kind.${index}`]),
    bytes: Number(fields[`bytes.${index}`]),
    free_bytes: Number(fields[`free.${index}`]),
    unified: fields[`unified.${index}`] === "1",
    obstacle: fields[`usable.${index}`] === "1" ? null : decoded(fields[`why.${index}`]),
  }));
  return { gpus, why: decoded(fields.why) };
}

export async function listDevices(executable: string): Promise<Devices> {
  return devicesOf(await askEngine(executable, ["devices"]));
}

export function gpuName({ index, name }: Pick<Gpu, "index" | "name">): string {
  return `GPU ${index} (${name})`;
}

/** Such a device is the best one only where a real GPU's driver is missing, which the user may not know. */
export function emulationWarnings(gpus: readonly Gpu[]): string[] {
  return gpus
    .filter(({ kind }) => kind === "software")
    .map((gpu) => `${gpuName(gpu)} is emulated on the processor, and is much slower than --backend cpu.`);
}

/** What weights may take of it. */
export function usableBytes({ free_bytes: free }: Gpu): number {
  return Math.max(0, free - Math.max(LAYOUT.vramReserve, Math.floor((free * LAYOUT.vramReservePercent) / 100)));
}

function refuseVulkan({ given }: Settings, why: string): never {
  const source = given?.backend === "COLI_VULKAN" ? " (COLI_VULKAN)" : "";
  throw new Refusal(`--backend vulkan${source} is refused. ${why}`);
}

export function selectGpus({ gpus, why }: Devices, settings: Settings): Gpu[] {
  if (gpus.length === 0) refuseVulkan(settings, why);
  const usable = gpus.filter(({ obstacle }) => !obstacle);
  const unusable = (gpu: Gpu): string => `${gpuName(gpu)} can't be used: ${gpu.obstacle}`;
  if (usable.length === 0) refuseVulkan(settings, `${gpus.map(unusable).join("; ")}. Install a newer driver.`);
  if (!Array.isArray(settings.gpu))
    return usable.sort((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind) || b.bytes - a.bytes).slice(0, 1);
  return settings.gpu.map((index) => {
    const gpu = gpus[index];
    if (gpu && !gpu.obstacle) return gpu;
    const cause = gpu ? unusable(gpu) : `there is no GPU ${index}`;
    throw new Refusal(
      `${settings.given?.gpu ?? "--gpu"} is refused: ${cause}. Choose from: ${usable.map(gpuName).join(", ")}.`,
    );
  });
}

export function requireCompiledIn({ backends }: FamilyEntry, platform: string, { backend = "cpu" }: Settings): void {
  const reason = whyAbsent(backends[backend], platform);
  if (reason)
    throw new Refusal(
      `--backend ${backend} is refused: ${reason}. Use ${compiledIn(backends, platform).join(" or ")}.`,
    );
}

/** None on the CPU. A back end that can't be active is refused. */
export async function chooseGpus(host: Host, family: FamilyEntry, settings: Settings): Promise<Gpu[]> {
  requireCompiledIn(family, host.target(), settings);
  return settings.backend === "vulkan" ? selectGpus(await listDevices(await host.engine(family)), settings) : [];
}

export async function withGpus(host: Host, checkpoint: Checkpoint, settings: Settings): Promise<Checkpoint> {
  return { ...checkpoint, gpus: await chooseGpus(host, checkpoint.family, settings) };
}
