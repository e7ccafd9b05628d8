import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ByteLevelPreTokenizer } from "@huggingface/tokenizers";
import { onTestFinished } from "vitest";

/** In both tokenizers the ids below 256 are the bytes. */
export const BOS = 256;
export const EOS = 257;
export const THINK = 258;
export const FIRST_MERGE = 259;

export function bytesOf(text: string): number[] {
  return [...Buffer.from(text)];
}

/** A temporary folder. Values other than text are written as JSON. */
export function folderWith(files: Record<string, unknown>): string {
  const folder = mkdtempSync(join(tmpdir(), "coli text é "));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  for (const [name, value] of Object.entries(files)) {
    writeFileSync(join(folder, name), typeof value === "string" ? value : JSON.stringify(value, null, 1));
  }
  return folder;
}

function tokenizer(bytes: string[], words: string[], model: object, stages: object): Record<string, unknown> {
  const tokens = [...bytes, "<s>", "</s>", "<think>", ...words];
  const single = [{ SpecialToken: { id: "<s>", type_id: 0 } }, { Sequence: { id: "A", type_id: 0 } }];
  return {
    model: { type: "BPE", vocab: Object.fromEntries(tokens.map((token, id) => [token, id])), ...model },
    added_tokens: [BOS, EOS, THINK].map((id) => ({
      id,
      content: tokens[id],
      special: id !== THINK,
      normalized: false,
    })),
    post_processor: { type: "TemplateProcessing", single, pair: single },
    ...stages,
  };
}

/** Its merges are two spaces, a token that ends one "€" and begins the next, and a space with the start of "²". */
export function byteLevel(): Record<string, unknown> {
  const { byte_encoder } = new ByteLevelPreTokenizer({ type: "ByteLevel" });
  const bytes = Array.from({ length: 256 }, (_, byte) => String(byte_encoder[byte]));
  const merges = ["Ġ Ġ", "¬ â", "Ġ Â"];
  const words = merges.map((pair) => pair.replace(" ", ""));
  const pretokenizers = [{ type: "Digits", individual_digits: true }, { type: "ByteLevel" }];
  const stages = { pre_tokenizer: { type: "Sequence", pretokenizers }, decoder: { type: "ByteLevel" } };
  return tokenizer(bytes, words, { merges }, stages);
}

export function byteFallback(): Record<string, unknown> {
  const bytes = Array.from({ length: 256 }, (_, byte) => `<0x${byte.toString(16).toUpperCase().padStart(2, "0")}>`);
  const decoders = [
    { type: "Replace", pattern: { String: "▁" }, content: " " },
    { type: "ByteFallback" },
    { type: "Fuse" },
    { type: "Strip", content: " ", start: 1, stop: 0 },
  ];
  const stages = { pre_tokenizer: { type: "Metaspace" }, decoder: { type: "Sequence", decoders } };
  return tokenizer(bytes, ["▁", "a", "▁a", "\uFFFD"], { merges: ["▁ a"], byte_fallback: true }, stages);
}
