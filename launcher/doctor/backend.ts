// The checks of the back end: the capability table against the engine, the devices, and what goes where.
import {
  type Devices,
  emulationWarnings,
  type Gpu,
  gpuName,
  listDevices,
  requireCompiledIn,
  selectGpus,
} from "../backends/devices.ts";
import { vramBudget } from "../backends/gpu-plan.ts";
import { compiledIn } from "../backends/table.ts";
import { messageOf, Refusal } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import type { Host } from "../host.ts";
import type { Plan } from "../model/plan.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import { type EngineReport, REINSTALL } from "./engine.ts";
import type { Findings } from "./findings.ts";

function describe(gpu: Gpu): string {
  if (gpu.obstacle) return `${gpuName(gpu)} can't be used: ${gpu.obstacle}.`;
  const memory = `${formatBytes(gpu.free_bytes)} free of ${formatBytes(gpu.bytes)}${gpu.unified ? ", unified" : ""}`;
  return `${gpuName(gpu)}: ${gpu.kind}, ${memory}.`;
}

function requireSameTable({ backends }: FamilyEntry, platform: string, engine: EngineReport): void {
  const expected = compiledIn(backends, platform).map((name) => `${name} (${backends[name].parts.join(", ")})`);
  const found = Object.entries(engine.backends).map(([name, parts]) => `${name} (${parts.join(", ")})`);
  if (expected.join() !== found.join())
    throw new Refusal(
      `The engine has ${found.join(" and ") || "no back ends"}, but coli expects ${expected.join(" and ")}. ${REINSTALL}`,
    );
}

/** `devices` are all that there are. `gpus` are the chosen ones, and missing if the back end is refused. */
export async function checkBackend(
  findings: Findings,
  host: Host,
  family: FamilyEntry | undefined,
  engine: EngineReport | undefined,
  settings: Settings,
): Promise<{ devices: readonly Gpu[]; gpus: readonly Gpu[] | undefined }> {
  let devices: readonly Gpu[] = [];
  const gpus = await findings.attempt("backend", REINSTALL, async () => {
    if (family) requireCompiledIn(family, host.target(), settings);
    if (!family || !engine) return void findings.skip(["backend"], "It needs an engine.");
    requireSameTable(family, host.target(), engine);
    const { backend = "cpu" } = settings;
    // A driver that crashes is no fault of a run on the CPU.
    const unlisted = (error: unknown): Devices => ({ gpus: [], why: messageOf(error) });
    const listed = engine.backends.vulkan && (await listDevices(engine.executable).catch(unlisted));
    devices = listed?.gpus ?? [];
    const chosen = listed && backend === "vulkan" ? selectGpus(listed, settings) : [];
    const where = chosen.length > 0 ? ` on ${chosen.map(({ index }) => `GPU ${index}`).join(", ")}` : "";
    const lacking = listed?.gpus.length === 0 ? ` For a GPU: ${listed.why}` : "";
    findings.ok("backend", `${backend}${where}, for ${family.backends[backend].parts.join(", ")}.${lacking}`);
    for (const text of emulationWarnings(chosen)) findings.problem("backend", "warn", text, "Install a GPU's driver.");
    return chosen;
  });
  for (const gpu of devices) findings.ok("backend", describe(gpu));
  return { devices, gpus };
}

export function checkVram(findings: Findings, plan: Plan | undefined): void {
  if (!plan?.gpu) return;
  const { gpu, vram_bytes: bytes } = plan;
  if (bytes === 0) {
    const text = `Nothing of the model fits in the ${formatBytes(vramBudget(gpu))} of VRAM, so it all runs on the CPU.`;
    findings.problem("memory", "warn", text, "Raise --vram, or close other programs.");
    return;
  }
  const rest = gpu.whole_token ? "The whole token stays on the GPU." : `On the CPU: ${gpu.on_cpu.join("; ")}.`;
  findings.ok(
    "memory",
    `The model takes ${formatBytes(bytes)} of the ${formatBytes(vramBudget(gpu))} of VRAM. ${rest}`,
  );
}
