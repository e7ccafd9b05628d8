// A file that a user names, and the tower that it is for.
import { readFileSync, statSync } from "node:fs";
import { messageOf, Refusal } from "../errors.ts";
import { absolutePath } from "../hub/environment.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { mostTokens, type Tower, towersOf } from "../model/towers.ts";
import { formatBytes } from "../progress.ts";
import type { Settings } from "../settings.ts";
import type { MediaFile, Modality } from "./media.ts";

const MOST_BYTES = 256e6;

export function readMediaFile(modality: Modality, path: string): MediaFile {
  const name = absolutePath(path);
  try {
    const stats = statSync(name);
    if (!stats.isFile()) throw new Error("it is not a regular file");
    if (stats.size > MOST_BYTES)
      throw new Error(`it has ${formatBytes(stats.size)}, and the limit is ${formatBytes(MOST_BYTES)}`);
    return { modality, name, bytes: readFileSync(name) };
  } catch (error) {
    const cause = /^[a-z][\w+.-]+:\/\//i.test(path) ? "coli fetches no URL" : messageOf(error);
    throw new Refusal(`Cannot read the ${modality} file ${path}: ${cause}.`);
  }
}

/** Those that the checkpoint has a tower for, and that the settings leave on. */
export function modalitiesOf(checkpoint: Checkpoint, settings: Settings): Modality[] {
  return towersOf(checkpoint)
    .map(({ modality }) => modality)
    .filter((modality) => mostTokens(settings, modality) > 0);
}

/** The refusal names the file. */
export function requireTower(
  checkpoint: Checkpoint,
  settings: Settings,
  { modality, name }: Omit<MediaFile, "bytes">,
): Tower {
  const tower = checkpoint.towers[modality];
  if ("refused" in tower) throw new Refusal(`${name}: ${tower.refused}`);
  if (mostTokens(settings, modality) === 0)
    throw new Refusal(`${name}: --${modality}-tokens is 0, which turns ${modality} input off.`);
  return tower;
}
