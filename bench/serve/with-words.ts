// A random checkpoint has no tokenizer, and a server needs one.
import { linkSync, mkdtempSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { discardingAfter } from "../../launcher/files.ts";
import type { Checkpoint } from "../../launcher/model/checkpoint.ts";

/** Lends `use` a folder with the same weights, in which every token is a word and so an event of a stream. */
export function withWords<Result>(model: Checkpoint, use: (folder: string) => Promise<Result>): Promise<Result> {
  const folder = mkdtempSync(`${model.folder}-words-`);
  return discardingAfter(folder, () => {
    for (const name of readdirSync(model.folder)) linkSync(join(model.folder, name), join(folder, name));
    const words = Array.from({ length: model.sizes.vocabulary }, (_, id) => [`Ġw${id}`, id]);
    const tokenizer = {
      model: { type: "BPE", vocab: Object.fromEntries(words), merges: [] },
      added_tokens: [],
      pre_tokenizer: { type: "ByteLevel" },
      decoder: { type: "ByteLevel" },
    };
    writeFileSync(join(folder, "tokenizer.json"), JSON.stringify(tokenizer), { flag: "wx" });
    return use(folder);
  });
}
