// Numbers a tokenizer's tokens so that those that differ only in case, accents or spacing share a number.
import { join } from "node:path";
import { Refusal } from "../errors.ts";
import { hasTokenizer } from "../text/tokenizer.ts";
import { readTokenizerConfig } from "../text/tokenizer-config.ts";
import { readTokenizerFile } from "../text/tokenizer-file.ts";

/**
 * As the Rust tokenizers library does it: every mark is an accent, and a letter's case ignores its neighbours. Its
 * Unicode tables are older than Node's, so a few rare characters fold differently; the count below would show that.
 */
export function foldText(text: string): string {
  const bare = text.normalize("NFKC").normalize("NFD").replace(/\p{M}/gu, "");
  const spaced = Array.from(bare, (letter) => letter.toLowerCase())
    .join("")
    .replace(/[ \t\r\n]+/g, " ");
  const trimmed = spaced === " " ? spaced : spaced.replace(/^\p{White_Space}+|\p{White_Space}+$/gu, "");
  // In training, U+E000 stood in for a lone space, so it counts as a space that is never trimmed.
  return trimmed.replaceAll("\ue000", " ") || text;
}

/** A number for each of `vocabulary` ids, in order of first use. The model was trained with `distinct` of them. */
export function foldedTokens(folder: string, vocabulary: number, distinct: number): number[] {
  const path = join(folder, "tokenizer.json");
  if (!hasTokenizer(folder)) {
    throw new Refusal(
      `${path} is missing. This model looks up tokens by their text, so it needs that file even with --ids. Copy it from the model's repository.`,
    );
  }
  const tokenizer = readTokenizerFile(path, readTokenizerConfig(folder));
  const numbers = new Map<string, number>();
  const folded = Array.from({ length: vocabulary }, (_, id) => {
    const token = tokenizer.id_to_token(id);
    if (token === undefined) return 0; // padding of the embedding
    const text = tokenizer.decode([id], { skip_special_tokens: false, clean_up_tokenization_spaces: false });
    // Part of a character has no text to fold.
    const key = text.includes("\ufffd") ? token : foldText(text);
    if (!numbers.has(key)) numbers.set(key, numbers.size);
    return numbers.get(key) as number;
  });
  if (numbers.size !== distinct) {
    throw new Refusal(
      `${path} has ${numbers.size} tokens that differ in more than case, accents and spacing, but config.json says ${distinct}. Use the tokenizer that came with these weights.`,
    );
  }
  return folded;
}
