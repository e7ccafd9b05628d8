// Byte-level vocabularies that come without a tokenizer.json, spelt as one.
import { ByteLevelPreTokenizer } from "@huggingface/tokenizers";

/** The words of GPT-2, which are those of any byte-level stage without a pattern of its own. */
export const BYTE_LEVEL_WORDS = String.raw`'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+`;

export function splitStage(Regex: string): object {
  return { type: "Split", pattern: { Regex }, behavior: "Isolated", invert: false };
}

function byteLevel(model: object, split: string): object {
  return {
    model: { type: "BPE", ...model },
    pre_tokenizer: { type: "Sequence", pretokenizers: [splitStage(split), { type: "ByteLevel", use_regex: false }] },
    decoder: { type: "ByteLevel" },
  };
}

function linesOf(text: string): string[] {
  return text.split(/\r?\n/).filter((line) => line !== "");
}

/** tiktoken's file has a line for each token: its bytes in base64, and its rank, which is its id. */
export function fromRanks(text: string, split: string): object {
  const { byte_encoder: letters } = new ByteLevelPreTokenizer({ type: "ByteLevel" });
  const lines = linesOf(text);
  const taken = new Uint8Array(lines.length);
  const vocab: Record<string, number> = Object.create(null);
  for (const [index, line] of lines.entries()) {
    const [, bytes, digits] = /^([A-Za-z0-9+/]+={0,2}) (\d+)$/.exec(line) ?? [];
    if (!bytes) throw new Error(`line ${index + 1} is not a token in base64 and its rank`);
    const rank = Number(digits);
    if (taken[rank] !== 0) throw new Error(`the rank in line ${index + 1} is repeated or leaves a gap`);
    taken[rank] = 1;
    vocab[Array.from(Buffer.from(bytes, "base64"), (byte) => letters[byte]).join("")] = rank;
  }
  // The package would drop such a byte from a prompt without a word.
  if (!Object.values(letters).every((letter) => letter in vocab)) throw new Error("some bytes have no token");
  return byteLevel({ vocab, merges: [], ignore_merges: true }, split);
}

export function fromMerges(vocabulary: string, merges: string, split: string): object {
  const pairs = linesOf(merges.replace(/^#version.*/, ""));
  const bad = pairs.find((pair) => !/^[^ ]+ [^ ]+$/.test(pair));
  if (bad !== undefined) throw new Error(`the merge ${JSON.stringify(bad.slice(0, 40))} is not two tokens`);
  return byteLevel({ vocab: JSON.parse(vocabulary), merges: pairs }, split);
}
