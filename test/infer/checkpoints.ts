import { cpSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/commands.ts";

/** Tiny checkpoints of architectures that we don't ship, from `coli-gen oracle record --from MODEL_TYPE`. */
export const CASES = join(ROOT, "test/infer/cases");

export const configOf = (folder: string) => JSON.parse(readFileSync(join(folder, "config.json"), "utf8"));

interface Changes {
  config?: (config: Record<string, unknown>) => object;
  rename?: (tensor: string) => string;
  /** Keeps expected.json. */
  expected?: boolean;
}

export function variant(parent: string, name: string, { config = (same) => same, rename, expected }: Changes = {}) {
  const folder = mkdtempSync(join(parent, "model-"));
  cpSync(join(CASES, name), folder, { recursive: true });
  if (!expected) rmSync(join(folder, "expected.json"));
  writeFileSync(join(folder, "config.json"), JSON.stringify(config(configOf(folder))));
  if (!rename) return folder;
  const file = readFileSync(join(folder, "model.safetensors"));
  const end = 8 + Number(file.readBigUInt64LE());
  const entries = Object.entries(JSON.parse(file.subarray(8, end).toString()));
  const text = JSON.stringify(Object.fromEntries(entries.map(([tensor, entry]) => [rename(tensor), entry])));
  const header = Buffer.from(text + " ".repeat(-Buffer.byteLength(text) & 7));
  const length = Buffer.alloc(8);
  length.writeBigUInt64LE(BigInt(header.length));
  writeFileSync(join(folder, "model.safetensors"), Buffer.concat([length, header, file.subarray(end)]));
  return folder;
}

export const withKeysRenamed = (names: Record<string, string>) => (config: object) =>
  Object.fromEntries(Object.entries(config).map(([key, value]) => [names[key] ?? key, value]));
