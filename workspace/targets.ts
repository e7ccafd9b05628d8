// What differs between the release targets. Toolchain files, workflows, the audit and the smoke test all read this table.
import { Refusal } from "../launcher/errors.ts";
import { PLATFORMS, type Platform } from "../launcher/family-table.ts";

export const ZIG_VERSION = "0.15.2";
export const GLIBC_FLOOR = "2.17";
export const MACOS_FLOOR = "11.0";

export interface Target {
  readonly system: "Linux" | "Windows" | "Darwin";
  readonly processor: "x86_64" | "aarch64";
  /** As `zig cc -target` spells it. */
  readonly triple: string;
  /** The label of GitHub's runner of this kind. */
  readonly runner: string;
}

export const TARGETS: Readonly<Record<Platform, Target>> = {
  "linux-x64": {
    system: "Linux",
    processor: "x86_64",
    triple: `x86_64-linux-gnu.${GLIBC_FLOOR}`,
    runner: "ubuntu-24.04",
  },
  "linux-arm64": {
    system: "Linux",
    processor: "aarch64",
    triple: `aarch64-linux-gnu.${GLIBC_FLOOR}`,
    runner: "ubuntu-24.04-arm",
  },
  "windows-x64": { system: "Windows", processor: "x86_64", triple: "x86_64-windows-gnu", runner: "windows-2025" },
  "macos-arm64": { system: "Darwin", processor: "aarch64", triple: `aarch64-macos.${MACOS_FLOOR}`, runner: "macos-15" },
  "macos-x64": {
    system: "Darwin",
    processor: "x86_64",
    triple: `x86_64-macos.${MACOS_FLOOR}`,
    runner: "macos-15-intel",
  },
};

/** `source` is the flag or variable that gave the name. */
export function targetNamed(name: string, source = "--target"): Platform {
  const target = PLATFORMS.find((platform) => platform === name.trim().toLowerCase());
  if (target) return target;
  throw new Refusal(`${source} ${name}: there is no such target. Choose from: ${PLATFORMS.join(", ")}.`);
}

/** The named targets, each once and in the table's order; all of them without any. */
export function selectTargets(names: readonly string[] = []): Platform[] {
  const named = names.map((name) => targetNamed(name));
  return PLATFORMS.filter((target) => named.length === 0 || named.includes(target));
}
