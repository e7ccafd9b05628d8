// The folders that a model is read from, besides its own: the launcher's side of native/runtime/storage/drives.h.
import { realpathSync, statSync } from "node:fs";
import { Refusal } from "../errors.ts";
import { LIMITS } from "../limits.ts";
import { log } from "../output.ts";
import type { Settings } from "../settings.ts";

export interface Drives {
  /** They hold more of its shards. */
  readonly dirs: readonly string[];
  readonly mirrors: readonly string[];
  /** One for the model's folder and `dirs`, then one for each mirror. None to have the drives measured. */
  readonly weights: readonly number[];
}

export const ONE_DRIVE: Drives = { dirs: [], mirrors: [], weights: [] };

export function isFolder(path: string): boolean {
  try {
    return statSync(path).isDirectory();
  } catch {
    return false;
  }
}

export function drivesOf(folder: string, settings: Settings): Drives {
  const { modelDirs: dirs = [], mirror: mirrors = [], diskWeights: weights = [] } = settings;
  const absent = dirs.find((dir) => !isFolder(dir));
  if (absent)
    throw new Refusal(
      `--model-dirs (COLI_MODEL_DIRS): there is no folder ${absent}. Mount its drive, or leave it out.`,
    );
  if (1 + dirs.length + mirrors.length > LIMITS.drives)
    throw new Refusal(
      `COLI_MODEL_DIRS and COLI_MODEL_MIRROR may name ${LIMITS.drives - 1} folders in all. Name fewer.`,
    );
  if (weights.length > 0 && mirrors.length === 0)
    throw new Refusal("--disk-weights (COLI_DISK_WEIGHTS) needs a mirror. Set COLI_MODEL_MIRROR, or leave it out.");
  if (weights.length > 0 && weights.length !== 1 + mirrors.length)
    throw new Refusal(
      `--disk-weights (COLI_DISK_WEIGHTS) is ${weights}, but needs ${1 + mirrors.length} numbers: the model's share, then each mirror's.`,
    );
  const seen = [folder, ...dirs].map((path) => realpathSync(path));
  for (const mirror of mirrors.filter(isFolder)) {
    if (seen.includes(realpathSync(mirror)))
      log(`Warning: the mirror ${mirror} (COLI_MODEL_MIRROR) is a folder that is read already, so it adds no speed.`);
    seen.push(realpathSync(mirror));
  }
  return { dirs, mirrors, weights };
}

export function driveFlags({ dirs, mirrors, weights }: Drives): string[] {
  return [
    ...dirs.flatMap((dir) => ["--dir", dir]),
    ...mirrors.flatMap((mirror) => ["--mirror", mirror]),
    ...weights.flatMap((weight) => ["--weight", String(weight)]),
  ];
}

/** As `coli run --json` prints it. */
export interface DriveStats {
  readonly folder: string;
  readonly mirror: boolean;
  /** As given, or measured in bytes a second; 0 for a drive that was not measured, since it shares no shard. */
  readonly weight: number;
  readonly bytes_read: number;
  /** Those that a read fell back from. */
  readonly failed_shards: number;
}

/** From the keys of a DONE frame. Nothing for a model in one folder. */
export function driveStats(
  { folder, drives: { dirs, mirrors } }: { readonly folder: string; readonly drives: Drives },
  fields: Readonly<Record<string, string>>,
): { drives?: DriveStats[] } {
  if (!fields.drive_bytes) return {};
  const value = (key: string, index: number): number => Number(fields[key]?.split(",")[index]);
  return {
    drives: [folder, ...dirs, ...mirrors].map((path, index) => ({
      folder: path,
      mirror: index > dirs.length,
      weight: value("drive_weights", index),
      bytes_read: value("drive_bytes", index),
      failed_shards: value("drive_failures", index),
    })),
  };
}
