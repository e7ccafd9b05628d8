// Engines on Mesa's lavapipe, behind vulkan-loader.c. They get validation, and abort at any message of it.
import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, vi } from "vitest";
import type { Gpu } from "../../launcher/backends/devices.ts";
import type { GpuPlan } from "../../launcher/backends/gpu-plan.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { planModel } from "../../launcher/model/plan.ts";
import type { Settings } from "../../launcher/settings.ts";
import { ROOT } from "./commands.ts";
import { type Flags, type Served, serve } from "./engines.ts";

const DRIVERS = "/usr/share/vulkan/icd.d";

export const OUT_OF_DEVICE_MEMORY = -2;
export const DEVICE_LOST = -4;

export interface Machine {
  /** Each is lavapipe once more. */
  readonly devices?: number;
  /** Makes them discrete cards, each of which refuses to allocate more bytes than this. */
  readonly vram?: number;
  /** What such a card claims to have free. @default vram */
  readonly free?: number;
  /** Its driver has only Vulkan 1.1. */
  readonly old?: boolean;
  /** That call of the function, counted from 1, has that VkResult. */
  readonly fault?: readonly [name: string, call: number, result: number];
  /** A file that gets the name of each call that can fail, a line each. */
  readonly log?: string;
}

const folder = mkdtempSync(join(tmpdir(), "coli-vulkan-"));
afterAll(() => rmSync(folder, { recursive: true, force: true }));

const compile = (...args: string[]) => execFileSync(process.env.CC ?? "cc", args, { cwd: ROOT, encoding: "utf8" });
const real = realpathSync(compile("-print-file-name=libvulkan.so.1").trim());
const output = ["-shared", "-fPIC", "-o", join(folder, "libvulkan.so.1")];
compile(...output, "-Wall", "-Wextra", "-Werror", `-DREAL_LOADER="${real}"`, "test/support/vulkan-loader.c", "-ldl");

// The driver and the layer leak a little, through C++'s allocator. Engines are C.
writeFileSync(join(folder, "leaks"), "leak:libstdc++\n");

const lavapipe = readdirSync(DRIVERS).find((name) => name.startsWith("lvp_icd"));
if (!lavapipe) throw new Error("These tests need lavapipe: run .ci/install.");

/** For a command's `env`, or for `process.env`. */
export function vulkanEnvironment({ devices, vram, free, old, fault, log }: Machine = {}): Record<string, string> {
  const played = { DEVICES: devices, VRAM: vram, FREE: free, OLD: old || undefined, FAULT: fault?.join(" "), LOG: log };
  return {
    LD_LIBRARY_PATH: folder,
    VK_ICD_FILENAMES: join(DRIVERS, lavapipe as string),
    // Mesa's layer for choosing a device would look for a display.
    NODEVICE_SELECT: "1",
    LSAN_OPTIONS: `suppressions=${join(folder, "leaks")}:print_suppressions=0`,
    ...Object.fromEntries(
      Object.entries(played).flatMap(([name, value]) =>
        value === undefined ? [] : [[`STAND_IN_${name}`, `${value}`]],
      ),
    ),
  };
}

/** In float32, so that the CPU's answer can be compared. */
export function serveOn<Result>(
  machine: Machine,
  model: Checkpoint,
  flags: Flags,
  use: (served: Served) => Promise<Result>,
) {
  for (const [name, value] of Object.entries(vulkanEnvironment(machine))) vi.stubEnv(name, value);
  return serve(model, { backend: "vulkan", exact: true, ...flags }, use);
}

const CARD: Gpu = { index: 0, name: "", kind: "discrete", bytes: 8e9, free_bytes: 8e9, unified: false, obstacle: null };

/** The bytes that the planner expects the weights to take of a budget, when the pass runs on the CPU. */
export function vramOf(model: Checkpoint, settings: Settings = {}): { dense: number; experts: number } {
  const planned = (more: Settings) =>
    planModel({ ...model, gpus: [CARD] }, { backend: "vulkan", ctx: 16, ...settings, ...more }, false).gpu as GpuPlan;
  const all = planned({});
  const { dense_bytes } = planned({ vram: (all.dense_bytes + all.expert_bytes + 1) / 1e9 });
  return { dense: dense_bytes, experts: all.expert_bytes };
}
