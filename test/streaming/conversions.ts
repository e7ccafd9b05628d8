// What the quick and the slow tests of `coli convert` share.
import { mkdtempSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type ConversionOptions, convertInto } from "../../launcher/convert/conversion.ts";
import { Destination } from "../../launcher/convert/destination.ts";
import { foldersOf } from "../../launcher/convert/source-files.ts";
import type { Host } from "../../launcher/host.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";
import { sha256 } from "../../launcher/sha256.ts";
import { host } from "../support/engines.ts";

export const UNFINISHED = "unfinished-conversion";
/** About ten shards of a tiny model. */
export const SHARD_SIZE = 50e-6;

export const newPath = (parent: string): string => join(mkdtempSync(join(parent, "out-")), "model");

// The host digests every source to tell whether an engine is current, which takes longer than a tiny conversion.
const engines = new Map<string, Promise<string>>();
export const quickHost: Host = {
  ...host,
  engine(family) {
    const path = engines.get(family.id) ?? host.engine(family);
    engines.set(family.id, path);
    return path;
  },
};

/** The command's work, without the start of a launcher. */
export async function convertTo(
  model: Checkpoint,
  out: string,
  options: Partial<ConversionOptions> = {},
  from = quickHost,
) {
  const defaults = { quant: "int8", shardSize: SHARD_SIZE, threads: 1, restart: false } as const;
  await convertInto(from, model, new Destination(out, foldersOf(model)), { ...defaults, ...options });
  return out;
}

export function contentsOf(folder: string): Record<string, string> {
  return Object.fromEntries(
    readdirSync(folder, { withFileTypes: true }).map((entry) => [
      entry.name,
      entry.isFile() ? sha256(readFileSync(join(folder, entry.name))) : "folder",
    ]),
  );
}

/** As a power cut may: the files keep their sizes, but only the first `synced` bytes are what was written. */
export function spoilAfter(out: string, synced: number): void {
  let left = synced;
  const names = readdirSync(join(out, UNFINISHED)).filter((name) => name.includes(".safetensors"));
  for (const path of names.sort().map((name) => join(out, UNFINISHED, name))) {
    const data = readFileSync(path);
    if (left < data.length) writeFileSync(path, data.fill(0x55, Math.max(0, left)));
    left -= data.length;
  }
}
