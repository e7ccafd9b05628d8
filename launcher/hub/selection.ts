import { z } from "zod";
import { Refusal } from "../errors.ts";
import type { Companions } from "../family-table.ts";
import { readText } from "../files.ts";
import { PROCESSOR_FILES } from "../media/media.ts";
import { tokenizerFiles } from "../text/tokenizer-forms.ts";

export type Need = "config" | "all";

export const CONFIG = "config.json";
export const SINGLE_WEIGHTS = "model.safetensors";
export const INDEX = "model.safetensors.index.json";

const SETTINGS = [
  CONFIG,
  "generation_config.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "chat_template.jinja",
  "chat_template.json",
  ...Object.values(PROCESSOR_FILES),
];

const shardIndex = z.object({ weight_map: z.record(z.string(), z.string()) });

/** The small files that we read, out of a repository's `names`. */
export function settingsFiles(names: string[]): string[] {
  const has = (name: string): boolean => names.includes(name);
  return [...SETTINGS, ...tokenizerFiles(has), ...(isSharded(names) ? [INDEX] : [])].filter(has);
}

/** One copy of the weights, chosen as transformers does. An index among `names` must be at `indexPath`. */
export function weightFiles(names: string[], indexPath: string): string[] {
  if (isSharded(names)) return shardsOf(indexPath);
  if (names.includes(SINGLE_WEIGHTS)) return [SINGLE_WEIGHTS];
  return names.filter((name) => /^[^\\/]+\.safetensors$/.test(name) && !/^(consolidated|adapter_)/.test(name));
}

/** The family's optional file and folder, as far as `need` reads them. */
export function companionNames({ meta, overrides }: Companions, need: Need): string[] {
  return [meta, need === "all" ? overrides : undefined].filter((name) => name !== undefined);
}

/** What we read of a companion, out of a repository's `names`. A folder's index comes last, since it says "complete". */
export function companionFiles(names: string[], companion: string): string[] {
  const inside = names.filter((name) => name.startsWith(`${companion}/`));
  const ending = (pattern: RegExp): string[] => inside.filter((name) => pattern.test(name.slice(companion.length + 1)));
  return [
    ...names.filter((name) => name === companion),
    ...ending(/^[^\\/]+\.safetensors(\.index\.json)?$/),
    ...ending(/^index\.json$/),
  ];
}

function isSharded(names: string[]): boolean {
  return names.includes(INDEX) && !names.includes(SINGLE_WEIGHTS);
}

function shardsOf(indexPath: string): string[] {
  try {
    // An index can exceed the limit on settings files.
    return [...new Set(Object.values(shardIndex.parse(JSON.parse(readText(indexPath))).weight_map))];
  } catch {
    throw new Refusal(
      `${indexPath} is not JSON with a weight_map. Delete it and the blob it links to, then try again.`,
    );
  }
}
