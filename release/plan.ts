// Everything that a release will do, as data. The later steps decide nothing.

import { join, resolve } from "node:path";
import { hostPlatform } from "../launcher/families.ts";
import type { Platform } from "../launcher/family-table.ts";
import { readJsonObject } from "../launcher/files.ts";
import type { Engine } from "../workspace/engines.ts";
import { generatedLayers } from "../workspace/family-table.ts";
import { selectTargets, TARGETS, ZIG_VERSION } from "../workspace/targets.ts";
import { findZig } from "../workspace/zig.ts";
import { type SkippedRun, type SmokeRun, smokeRuns } from "./emulators.ts";

export interface ReleaseRequest {
  readonly version: string;
  readonly snapshot: boolean;
  readonly targets?: readonly string[] | undefined;
  readonly out?: string | undefined;
}

export interface ReleasePlan {
  readonly version: string;
  readonly snapshot: boolean;
  readonly out: string;
  readonly steps: readonly string[];
  readonly archives: readonly ArchivePlan[];
}

export interface ArchivePlan {
  readonly target: Platform;
  /** The one folder inside it. */
  readonly folder: string;
  readonly file: string;
  /** `host` is the local compiler, which stands in for a missing zig in a snapshot of this machine's own target. */
  readonly compiler: { readonly name: "zig" | "host"; readonly version: string };
  readonly engines: readonly Engine[];
  /** Empty where the archive can only be audited. */
  readonly smoke: readonly SmokeRun[];
  /** Runs whose emulator this machine lacks. */
  readonly skipped: readonly SkippedRun[];
}

const STEPS = ["drift check", "plan", "build", "audit", "pack", "smoke", "checksums"];

export function releasePlan(root: string, { version, snapshot, targets: names, out }: ReleaseRequest): ReleasePlan {
  const targets = selectTargets(names);
  const lists = generatedLayers(root).map(
    (layer) => readJsonObject(join(layer, "generated/release/engines.json")) as Record<Platform, Engine[]>,
  );
  const zig = findZig();
  const local = !zig && snapshot && targets.every((target) => target === hostPlatform());
  const compiler: ArchivePlan["compiler"] = local
    ? { name: "host", version: "unpinned" }
    : { name: "zig", version: zig?.version ?? ZIG_VERSION };
  const archives = targets.map((target): ArchivePlan => {
    const folder = `coli-${version}-${target}`;
    const file = `${folder}.${TARGETS[target].system === "Windows" ? "zip" : "tar.gz"}`;
    const engines = lists.flatMap((list) => list[target]);
    const runs = engines.length > 0 ? smokeRuns(target) : { smoke: [], skipped: [] };
    return { target, folder, file, compiler, engines, ...runs };
  });
  const steps = snapshot ? STEPS : [...STEPS, "publish"];
  return { version, snapshot, out: resolve(out ?? join(root, "dist")), steps, archives };
}
