import { join } from "node:path";
import { Refusal } from "../errors.ts";
import type { FamilyEntry } from "../family-table.ts";
import { markersOf } from "../reply-syntax.ts";
import { ChatFormat, type ChatMessage, type ChatOptions, type ContentPart, type Piece } from "./chat-format.ts";
import { findChatTemplate } from "./chat-template.ts";
import { Encoder } from "./encoder.ts";
import { type TextStream, textStream } from "./stream.ts";
import { tokenBytesOf } from "./token-bytes.ts";
import { readTokenizerConfig } from "./tokenizer-config.ts";
import { readTokenizerFile } from "./tokenizer-file.ts";
import { RANKS, TOKENIZER, tokenizerFilesIn } from "./tokenizer-forms.ts";

export interface PromptOptions extends Pick<ChatOptions, "thinking"> {
  /** Skips the chat template. */
  raw: boolean;
  /** They go ahead of the text, in its message. A text that skips the template has to spell their placeholders. */
  files?: readonly ContentPart[];
}

export interface TextCodec {
  /** One more than the highest id. A model may have more logits. */
  readonly vocabularySize: number;
  /** What a token adds to a text. Special tokens are spelt out, and an id without a token has no bytes. */
  tokenBytes(id: number): Uint8Array;
  /** Whether it frames conversations: it is special, or one of the markers that the template or a reply has. */
  isControl(id: number): boolean;
  /** Whether `decode` skips it. */
  isSpecial(id: number): boolean;
  /** With no control token, added or recognised. */
  encodeText(text: string): number[];
  /** Whether the checkpoint, or else its family, has a chat template. */
  hasChat(): boolean;
  /** The template, compiled. Refused where there is none. */
  chatFormat(): ChatFormat;
  encodePieces(pieces: readonly Piece[]): number[];
  /** A conversation, and the opening of the reply. Control tokens come only from the template. */
  encodeChat(messages: readonly ChatMessage[], options: ChatOptions): number[];
  /** One user message through the chat template, or the plain text where there is none. */
  encodePrompt(prompt: string, options: PromptOptions): number[];
  /** Skips special tokens, and the ids past the vocabulary that padded embeddings can produce. */
  decode(ids: readonly number[]): string;
  /** Its pieces are whole characters and join to `decode(ids)`. */
  stream(): TextStream;
}

function once<T>(make: () => T): () => T {
  let made: [T] | undefined;
  return () => {
    made ??= [make()];
    return made[0];
  };
}

export function hasTokenizer(folder: string): boolean {
  return tokenizerFilesIn(folder).length > 0;
}

export function loadTokenizer(
  folder: string,
  family: Pick<FamilyEntry, "chat" | "replies" | "tokenizer"> = {},
): TextCodec {
  const [file] = tokenizerFilesIn(folder);
  if (!file) {
    throw new Refusal(
      `${join(folder, TOKENIZER)} is missing. Copy it, or else ${RANKS}, from the model's repository, or give token ids with --ids.`,
    );
  }
  const config = readTokenizerConfig(folder);
  const tokenizer = readTokenizerFile(join(folder, file), config, family.tokenizer?.split);
  const added = tokenizer.get_added_tokens_decoder();

  // A raw prompt needs neither, and works with a damaged template.
  const template = once(() => {
    const { chat } = family;
    return (
      findChatTemplate(folder, config) ??
      (chat && { source: chat.source, origin: `coli's chat template ${chat.template}` })
    );
  });
  const encoder = once(
    () => new Encoder(tokenizer, [template()?.source, ...markersOf(family.replies ?? {})].join("\n")),
  );
  const chatFormat = once(() => {
    const found = template();
    if (!found)
      throw new Refusal(`${folder} has no chat template. Copy chat_template.jinja there from the model's repository.`);
    return new ChatFormat(found, family.replies ?? {}, config.specialTokens, encoder().shield);
  });

  function encodePieces(pieces: readonly Piece[]): number[] {
    return pieces.flatMap(({ text, plain }) => (plain ? encoder().plain(text) : encoder().marked(text)));
  }

  function encodeChat(messages: readonly ChatMessage[], options: ChatOptions): number[] {
    return encodePieces(chatFormat().render(messages, options));
  }

  function encodePrompt(prompt: string, { raw, thinking, files = [] }: PromptOptions): number[] {
    const content = files.length > 0 ? files.concat(prompt ? { type: "text", text: prompt } : []) : prompt;
    if (!raw && template()) return encodeChat([{ role: "user", content }], { thinking });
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
    vocabularySize: tokenizer.model?.vocab.length ?? 0,
    tokenBytes: tokenBytesOf(tokenizer),
    isControl: (id) => encoder().controls.has(id),
    isSpecial: (id) => added.get(id)?.special ?? false,
    encodeText: (text) => encoder().text(text),
    hasChat: () => template() !== undefined,
    chatFormat,
    encodePieces,
    encodeChat,
    encodePrompt,
    decode,
    stream: () => textStream(decode, hasText),
  };
}
