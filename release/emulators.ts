// The ways in which this machine can run a target's engines.
import { existsSync } from "node:fs";
import { which } from "zx";
import { hostPlatform } from "../launcher/families.ts";
import type { Platform } from "../launcher/family-table.ts";
import { TARGETS } from "../workspace/targets.ts";

export interface SmokeRun {
  readonly name: string;
  /** The command that starts each engine; empty for a native run. */
  readonly runner: readonly string[];
  /** The instruction set that the engines must choose there. */
  readonly isa?: string;
  /** Only its integer kernels differ from an earlier run's, so one family is enough. */
  readonly brief?: boolean;
}

export interface SkippedRun {
  readonly name: string;
  /** The line that makes it possible. */
  readonly install: string;
}

type Emulation = SmokeRun & SkippedRun & { readonly needs?: string };

type Processor = Omit<SmokeRun, "runner"> & { readonly model: string };

const PROCESSORS: Readonly<Record<"x86_64" | "aarch64", readonly Processor[]>> = {
  // Less the features that qemu can't emulate, and would warn of at every start.
  x86_64: [
    { name: "Haswell", model: "Haswell-noTSX,-pcid,-x2apic,-tsc-deadline,-invpcid", isa: "avx2" },
    { name: "qemu64", model: "qemu64", isa: "portable" },
  ],
  aarch64: [
    { name: "neoverse-n1", model: "neoverse-n1", isa: "neon" },
    { name: "cortex-a72", model: "cortex-a72", isa: "portable" },
    // Less SVE, which would only slow the C library down.
    { name: "max", model: "max,sve=off", isa: "i8mm", brief: true },
  ],
};

function emulations(target: Platform): Emulation[] {
  const { system, processor } = TARGETS[target];
  if (process.platform !== "linux" || system === "Darwin") return [];
  if (system === "Windows")
    return process.arch === "x64" ? [{ name: "wine", runner: ["wine"], install: "sudo apt install wine wine64" }] : [];
  // Another processor's programs need its C library too.
  const library = target === hostPlatform() ? undefined : `/usr/${processor}-linux-gnu`;
  const libraryPackage = library ? ` libc6-${processor === "aarch64" ? "arm64" : "amd64"}-cross` : "";
  return PROCESSORS[processor].map(({ name, model, ...expected }) => ({
    name: `qemu-${processor} -cpu ${name}`,
    runner: [`qemu-${processor}`, ...(library ? ["-L", library] : []), "-cpu", model],
    ...expected,
    install: `sudo apt install qemu-user${libraryPackage}`,
    needs: library && `${library}/lib/libc.so.6`,
  }));
}

function isInstalled({ runner: [command = ""], needs }: Emulation): boolean {
  return which.sync(command, { nothrow: true }) !== null && (!needs || existsSync(needs));
}

export function smokeRuns(target: Platform): { smoke: SmokeRun[]; skipped: SkippedRun[] } {
  const all = emulations(target);
  const native = target === hostPlatform() ? [{ name: "native", runner: [] }] : [];
  return {
    smoke: [...native, ...all.filter(isInstalled).map(({ install, needs, ...run }) => run)],
    skipped: all.filter((run) => !isInstalled(run)).map(({ name, install }) => ({ name, install })),
  };
}
