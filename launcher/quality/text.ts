import { readFileSync } from "node:fs";
import { messageOf, Refusal } from "../errors.ts";
import type { Checkpoint } from "../model/checkpoint.ts";
import { hasTokenizer, loadTokenizer } from "../text/tokenizer.ts";
import { FIXED_TEXT } from "./fixed-text.ts";

function readUserText(path: string): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(readFileSync(path)).replaceAll("\r\n", "\n");
  } catch (error) {
    throw new Refusal(`--text ${path} cannot be read (${messageOf(error)}). Give a text file in UTF-8.`);
  }
}

/** The ids of that file's text, or else of the fixed one, without a chat template. */
export function textIds({ folder, family, sizes }: Checkpoint, path?: string): number[] {
  const text = path === undefined ? FIXED_TEXT : readUserText(path);
  if (!hasTokenizer(folder)) {
    throw new Refusal(
      `${folder} has no tokenizer, and quality is measured on text. Copy tokenizer.json there from the model's repository.`,
    );
  }
  const ids = loadTokenizer(folder, family).encodePrompt(text, { raw: true });
  if (ids.length < 2)
    throw new Refusal(
      `${path ?? "The text"} has fewer than 2 tokens, so nothing can be predicted. Give --text a longer one.`,
    );
  const bad = ids.find((id) => id >= sizes.logits);
  if (bad !== undefined) {
    throw new Refusal(
      `The text has token ${bad}, but the model predicts only ids 0 to ${sizes.logits - 1}. Check that the tokenizer in ${folder} is its own.`,
    );
  }
  return ids;
}
