import { existsSync } from "node:fs";
import { z } from "zod";
import { absolutePath } from "../hub/environment.ts";
import { number, type Setting, type ValueType } from "../setting-types.ts";
import type { EngineReader } from "../settings/engine-readers.ts";

function items(text: string): string[] {
  return text
    .split(/[;,]/)
    .map((item) => item.trim())
    .filter(Boolean);
}

/** One folder may have a separator in its own name. */
export function folderList(text: string): string[] {
  return (text && existsSync(absolutePath(text)) ? [text] : items(text)).map(absolutePath);
}

const FOLDERS: ValueType<string[]> = {
  expects: "folders, separated by ; or ,",
  schema: z.string().transform(folderList),
};

function oneMore(kind: "folders" | "weights", item: string, help: string): EngineReader {
  const value = { kind, field: `options.drives.${item}s`, count: `options.drives.${item}_count` };
  return { value, help: `${help}; may be repeated` };
}

export const DRIVE_SETTINGS = {
  modelDirs: {
    flag: "--model-dirs <FOLDER>",
    variables: ["COLI_MODEL_DIRS"],
    help: "more folders to find the model's shards in, separated by ; or ,",
    ...FOLDERS,
    engine: { flags: { "--dir FOLDER": oneMore("folders", "dir", "a folder with more of the shards") } },
  },
  mirror: {
    flag: "--mirror <FOLDER>",
    variables: ["COLI_MODEL_MIRROR", "SNAP_MIRROR"],
    help: "folders on other drives with copies of some or all shards, separated by ; or ,",
    ...FOLDERS,
    engine: { flags: { "--mirror FOLDER": oneMore("folders", "mirror", "a folder with copies of shards") } },
  },
  diskWeights: {
    flag: "--disk-weights <LIST>",
    variables: ["COLI_DISK_WEIGHTS"],
    help: "each drive's share of the reads, the model's first, such as 9,3; by default by measured speed",
    expects: "numbers such as 9,3: from 0 to 1e15, and not all 0",
    schema: z
      .string()
      .transform((text) => text.split(/[;,]/))
      .pipe(z.array(number.pipe(z.number().min(0).max(1e15))).refine((weights) => weights.some(Boolean))),
    engine: { flags: { "--weight N": oneMore("weights", "weight", "the next drive's share of the reads") } },
  },
} as const satisfies Record<string, Setting<unknown>>;

export const DRIVE_SETTING_NAMES = ["modelDirs", "mirror", "diskWeights"] as const;
