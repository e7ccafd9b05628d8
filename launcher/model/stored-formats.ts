import { closeSync, existsSync, openSync, readdirSync, readSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../files.ts";
import { LIMITS } from "../limits.ts";
import type { Format } from "./formats.ts";

const FORMATS: Readonly<Record<string, Format>> = { F32: "f32", F16: "f16", BF16: "bf16", int4: "int4", int8: "int8" };

function readHeader(path: string): Record<string, { dtype?: string }> {
  const file = openSync(path, "r");
  try {
    const length = Buffer.alloc(8);
    readSync(file, length, 0, 8, 0);
    if (length.readBigUInt64LE() > LIMITS.headerBytes) return {};
    const header = Buffer.alloc(Number(length.readBigUInt64LE()));
    readSync(file, header, 0, header.length, 8);
    return JSON.parse(header.toString());
  } finally {
    closeSync(file);
  }
}

function shardNames(folder: string): string[] {
  const index = join(folder, "model.safetensors.index.json");
  if (existsSync(index)) return [...new Set<string>(Object.values(JSON.parse(readText(index)).weight_map))];
  const files = readdirSync(folder, { withFileTypes: true }).filter(
    (entry) => entry.isFile() || entry.isSymbolicLink(),
  );
  return files.map(({ name }) => name).filter((name) => /^[^.].*\.safetensors$/i.test(name));
}

/**
 * The format of each tensor in the folder, by its published name. A plan needs no weights, so shards that are absent
 * or damaged give nothing here; the engine judges them when it loads.
 */
export function storedFormats(folder: string): ReadonlyMap<string, Format | undefined> {
  const formats = new Map<string, Format | undefined>();
  try {
    for (const shard of shardNames(folder)) {
      for (const [name, { dtype }] of Object.entries(readHeader(join(folder, shard)))) {
        const [published, converted] = name.split("#") as [string, string?];
        const format = FORMATS[converted?.split(".").at(-1) ?? dtype ?? ""];
        formats.set(published, format);
      }
    }
  } catch {
    formats.clear();
  }
  return formats;
}
