import { join } from "node:path";
import { Refusal } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import {
  type ChatMessage,
  type ChatOptions,
  type ChatTemplate,
  findChatTemplate,
  type Piece,
  renderChat,
} from "./chat-template.ts";
import { type TextStream, textStream } from "./stream.ts";
import { readTokenizerConfig } from "./tokenizer-config.ts";
import { readTokenizerFile } from "./tokenizer-file.ts";
import { RANKS, TOKENIZER, tokenizerFilesIn } from "./tokenizer-forms.ts";

export interface PromptOptions extends Pick<ChatOptions, "thinking"> {
  /** Skips the chat template. */
  raw: boolean;
}

export interface TextCodec {
  /** Whether the checkpoint, or else its family, has a chat template. */
  hasChat(): boolean;
  /** A conversation, and the opening of the reply. */
  encodeChat(messages: readonly ChatMessage[], options: ChatOptions): number[];
  /** One user message through the chat template, or the plain text where there is none. */
  encodePrompt(prompt: string, options: PromptOptions): number[];
  /** Skips special tokens, and the ids past the vocabulary that padded embeddings can produce. */
  decode(ids: readonly number[]): string;
  /** Its pieces are whole characters and join to `decode(ids)`. */
  stream(): TextStream;
}

export function hasTokenizer(folder: string): boolean {
  return tokenizerFilesIn(folder).length > 0;
}

export function loadTokenizer(folder: string, family: Pick<FamilyEntry, "chat" | "tokenizer"> = {}): TextCodec {
  const [file] = tokenizerFilesIn(folder);
  if (!file) {
    throw new Refusal(
      `${join(folder, TOKENIZER)} is missing. Copy it, or else ${RANKS}, from the model's repository, or give token ids with --ids.`,
    );
  }
  const config = readTokenizerConfig(folder);
  const tokenizer = readTokenizerFile(join(folder, file), config, family.tokenizer?.split);
  const added = tokenizer.get_added_tokens_decoder();

  function chatTemplate(): ChatTemplate | undefined {
    const { chat } = family;
    return (
      findChatTemplate(folder, config) ??
      (chat && { source: chat.source, origin: `coli's chat template ${chat.template}` })
    );
  }

  function encodePiece({ text, plain }: Piece): number[] {
    // The template writes its own BOS.
    if (!plain) return tokenizer.encode(text, { add_special_tokens: false }).ids;
    const normal = tokenizer.normalizer?.normalize(text) ?? text;
    const tokens = tokenizer.model?.encode(tokenizer.pre_tokenizer?.pre_tokenize(normal) ?? [normal]) ?? [];
    return tokens.flatMap((token) => tokenizer.token_to_id(token) ?? []);
  }

  function encodeChat(messages: readonly ChatMessage[], options: ChatOptions): number[] {
    const template = chatTemplate();
    if (!template)
      throw new Refusal(`${folder} has no chat template. Copy chat_template.jinja there from the model's repository.`);
    return renderChat(template, messages, { ...options, specialTokens: config.specialTokens }).flatMap(encodePiece);
  }

  function encodePrompt(prompt: string, { raw, thinking }: PromptOptions): number[] {
    if (!raw && chatTemplate()) return encodeChat([{ role: "user", content: prompt }], { thinking });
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

  return {
    hasChat: () => chatTemplate() !== undefined,
    encodeChat,
    encodePrompt,
    decode,
    stream: () => textStream(decode, hasText),
  };
}
