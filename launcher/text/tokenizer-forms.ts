// The forms that tokenizers are published in. The planner and the downloader use this without loading any of them.
import { existsSync } from "node:fs";
import { join } from "node:path";

export const TOKENIZER = "tokenizer.json";
export const RANKS = "tiktoken.model";
export const VOCABULARY = "vocab.json";
export const MERGES = "merges.txt";

/** The files of each form, the preferred form first. */
export const TOKENIZER_FORMS = [[TOKENIZER], [RANKS], [VOCABULARY, MERGES]] as const;

/** The first form whose files are all there; none without one. */
export function tokenizerFiles(has: (name: string) => boolean): readonly string[] {
  return TOKENIZER_FORMS.find((names) => names.every(has)) ?? [];
}

export function tokenizerFilesIn(folder: string): readonly string[] {
  return tokenizerFiles((name) => existsSync(join(folder, name)));
}
