// Where a model's shards are: the twin of native/runtime/storage/catalog.c.
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { readText } from "../files.ts";

export interface Shard {
  /** Its path within the model's folder, and so within a mirror, with `/` after a subfolder. */
  readonly name: string;
  readonly path: string;
}

function listed(folder: string): string[] {
  const files = readdirSync(folder, { withFileTypes: true }).filter(
    (entry) => entry.isFile() || entry.isSymbolicLink(),
  );
  return files.map(({ name }) => name).filter((name) => /^[^.].*\.safetensors$/i.test(name));
}

/** Those of the folder's index, or else all that it and the other folders hold. */
export function shardNames(folder: string, others: readonly string[] = []): string[] {
  const index = join(folder, "model.safetensors.index.json");
  if (existsSync(index)) return [...new Set<string>(Object.values(JSON.parse(readText(index)).weight_map))];
  return [...new Set([folder, ...others].flatMap(listed))];
}

/**
 * Each from the first folder that has its name; a missing one has the path that it should have. A subfolder's shards
 * count unless its index.json says that it is still being written.
 */
export function findShards(folders: readonly string[], subfolder?: string): Shard[] {
  const homes = folders.map((folder) => join(folder, subfolder ?? "")).filter((home) => existsSync(home));
  const [first, ...others] = homes;
  if (!first) return [];
  const index = join(first, "index.json");
  if (subfolder && existsSync(index) && JSON.parse(readText(index)).complete !== true) return [];
  return shardNames(first, others).map((name) => ({
    name: subfolder ? `${subfolder}/${name}` : name,
    path: join(homes.find((home) => existsSync(join(home, name))) ?? first, name),
  }));
}
