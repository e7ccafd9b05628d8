// The checks of memory and disks.
import { accessSync, constants, existsSync, statfsSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf } from "../errors.ts";
import { availableMemory } from "../memory.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { type Plan, shortfall, uncachedBytes } from "../model/plan.ts";
import { formatBytes } from "../progress.ts";
import { isFolder } from "../streaming/drives.ts";
import { stateFolder } from "../streaming/history-path.ts";
import { cacheFolder } from "../streaming/saved.ts";
import type { Findings } from "./findings.ts";

/** For histories, measurements and the registry. Saved sessions come on top. */
const LEAST_FREE_BYTES = 100e6;

export function checkMemory(findings: Findings, plan: Plan | undefined): void {
  const available = availableMemory();
  if (!plan) {
    findings.ok("memory", `${formatBytes(available)} are available.`);
  } else if (!plan.fits) {
    findings.problem("memory", "fail", shortfall(plan), "Raise --ram.");
  } else if (plan.ram_bytes > available) {
    const text = `--ram lets the model take ${formatBytes(plan.ram_bytes)}, but only ${formatBytes(available)} are available.`;
    findings.problem("memory", "warn", text, "Lower --ram, or close other programs.");
  } else {
    const streams =
      plan.cap < plan.experts_per_layer ? `, with ${plan.cap} of each layer's ${plan.experts_per_layer} experts` : "";
    findings.ok(
      "memory",
      `The model takes ${formatBytes(plan.ram_bytes)} of the ${formatBytes(available)} available${streams}.`,
    );
  }
}

/** The folder may not exist yet. */
function freeBytes(folder: string): number {
  if (!existsSync(folder) && dirname(folder) !== folder) return freeBytes(dirname(folder));
  if (!statSync(folder).isDirectory()) throw new Error(`${folder} is not a folder`);
  accessSync(folder, constants.W_OK);
  const { bavail, bsize } = statfsSync(folder);
  return bavail * bsize;
}

function checkWritable(findings: Findings, folder: string, holds: string, variable: string, bytes: number): void {
  const remedy = `Set ${variable} to another folder`;
  try {
    const free = freeBytes(folder);
    const text = `${folder}, which keeps ${holds}, has ${formatBytes(free)} free.`;
    if (free >= bytes) findings.ok("disk", text);
    else findings.problem("disk", "warn", text, `${remedy}, or free ${formatBytes(bytes - free)} there.`);
  } catch (error) {
    findings.problem(
      "disk",
      "warn",
      `${folder}, which keeps ${holds}, can't be written: ${messageOf(error)}.`,
      `${remedy}.`,
    );
  }
}

export function checkDisks(findings: Findings, checkpoint: Checkpoint | undefined, plan: Plan | undefined): void {
  checkWritable(
    findings,
    stateFolder(),
    "what runs leave behind",
    "XDG_STATE_HOME",
    LEAST_FREE_BYTES + (plan?.state_bytes ?? 0),
  );
  checkWritable(findings, cacheFolder(), "measurements", "COLI_CACHE_DIR", LEAST_FREE_BYTES);
  for (const mirror of checkpoint?.drives.mirrors.filter((mirror) => !isFolder(mirror)) ?? [])
    findings.problem(
      "disk",
      "warn",
      `The mirror ${mirror} is not there.`,
      "Mount its drive, or take it out of --mirror (COLI_MODEL_MIRROR).",
    );
  if (plan && uncachedBytes(plan) > 0)
    findings.ok(
      "disk",
      `${formatBytes(uncachedBytes(plan))} of experts stay on disk. \`coli plan\` measures the drive, and predicts the speed.`,
    );
}
