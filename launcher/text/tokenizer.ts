import { existsSync } from "node:fs";
import { join } from "node:path";
import { Refusal } from "../errors.ts";
import { findChatTemplate, renderChat } from "./chat-template.ts";
import { type TextStream, textStream } from "./stream.ts";
import { readTokenizerConfig } from "./tokenizer-config.ts";
import { readTokenizerFile } from "./tokenizer-file.ts";

export interface PromptOptions {
  /** Skips the chat template. */
  raw: boolean;
  /** The template's `enable_thinking`. Left out, the template's own default holds. */
  thinking?: boolean;
}

export interface TextCodec {
  /** One user message through the chat template, or the plain text where there is none. */
  encodePrompt(prompt: string, options: PromptOptions): number[];
  /** Skips special tokens, and the ids past the vocabulary that padded embeddings can produce. */
  decode(ids: readonly number[]): string;
  /** Its pieces are whole characters and join to `decode(ids)`. */
  stream(): TextStream;
}

export function hasTokenizer(folder: string): boolean {
  return existsSync(join(folder, "tokenizer.json"));
}

export function loadTokenizer(folder: string): TextCodec {
  const path = join(folder, "tokenizer.json");
  if (!hasTokenizer(folder)) {
    throw new Refusal(`${path} is missing. Copy it from the model's repository, or give token ids with --ids.`);
  }
  const config = readTokenizerConfig(folder);
  const tokenizer = readTokenizerFile(path, config);
  const added = tokenizer.get_added_tokens_decoder();

  function encodePrompt(prompt: string, { raw, thinking }: PromptOptions): number[] {
    const template = raw ? undefined : findChatTemplate(folder, config);
    if (template) {
      const messages = [{ role: "user", content: prompt }];
      const text = renderChat(template, messages, { specialTokens: config.specialTokens, thinking });
      // The template writes its own BOS.
      return tokenizer.encode(text, { add_special_tokens: false }).ids;
    }
    if (thinking !== undefined) {
      const cause = raw ? "a raw prompt skips it" : `${folder} has none`;
      throw new Refusal(`Thinking is switched by the chat template, and ${cause}. Leave that option out.`);
    }
    return tokenizer.encode(prompt).ids;
  }

  function hasText(id: number): boolean {
    return Boolean(tokenizer.id_to_token(id)) && !added.get(id)?.special;
  }

  function decode(ids: readonly number[]): string {
    const shown = ids.filter(hasText);
    return shown.length === 0 ? "" : tokenizer.decode(shown, { clean_up_tokenization_spaces: false });
  }

  return { encodePrompt, decode, stream: () => textStream(decode, hasText) };
}
