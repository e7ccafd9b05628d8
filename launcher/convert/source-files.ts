// The files of the checkpoint that a conversion reads.
import { closeSync, existsSync, openSync, readdirSync, readSync, statSync } from "node:fs";
import { join, relative } from "node:path";
import type { Checkpoint } from "../model/checkpoint.ts";
import { sha256 } from "../sha256.ts";

const SAMPLE_BYTES = 64 << 10;

function filesIn(folder: string, wanted: RegExp): string[] {
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => !name.startsWith(".") && wanted.test(name))
    .map((name) => join(folder, name))
    .filter((path) => statSync(path, { throwIfNoEntry: false })?.isFile());
}

/** Config, tokenizer, template and licence. */
export function companionsOf({ folder }: Checkpoint): string[] {
  const files = filesIn(folder, /\.(json|jinja|txt|model|md)$|^(LICENSE|NOTICE)/i);
  return files.filter((path) => !path.endsWith(".index.json"));
}

/** Some stores give every file the same time, so the last bytes count too. */
function stampOf(path: string): string {
  const { size, mtimeMs } = statSync(path);
  const sample = Buffer.alloc(Math.min(size, SAMPLE_BYTES));
  const file = openSync(path, "r");
  try {
    readSync(file, sample, 0, sample.length, size - sample.length);
  } finally {
    closeSync(file);
  }
  return `${size} ${mtimeMs} ${sha256(sample).slice(0, 16)}`;
}

export function foldersOf({ folder, drives }: Checkpoint): string[] {
  return [folder, ...drives.dirs];
}

/** Of each file that decides the converted tensors, by its name. Files may move, and the first of a name counts. */
export function sourceStamps(checkpoint: Checkpoint): Record<string, string> {
  const { meta, overrides } = checkpoint.family.companions;
  const deciding = /\.safetensors$|index\.json$|^(config|tokenizer|vocab)\.json$|^tiktoken\.model$|^merges\.txt$/i;
  const stamps: Record<string, string> = {};
  for (const folder of foldersOf(checkpoint)) {
    const paths = [
      ...filesIn(folder, deciding),
      ...(overrides ? filesIn(join(folder, overrides), deciding) : []),
      ...(meta ? [join(folder, meta)].filter(existsSync) : []),
    ];
    for (const path of paths) stamps[relative(folder, path)] ??= stampOf(path);
  }
  return stamps;
}

export function changedFile(before: Record<string, string>, now: Record<string, string>): string | undefined {
  return Object.keys({ ...before, ...now }).find((name) => before[name] !== now[name]);
}
