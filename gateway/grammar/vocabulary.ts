// A model's tokens as XGrammar takes them, and which of them keep the text well-formed UTF-8, which it doesn't check.
import { setImmediate } from "node:timers/promises";
import { ByteLevelPreTokenizer } from "@huggingface/tokenizers";

/** As a TextCodec has them. */
export interface Tokens {
  readonly vocabularySize: number;
  tokenBytes(id: number): Uint8Array;
  isControl(id: number): boolean;
  encodeText(text: string): number[];
}

export interface Vocabulary {
  /** A line for each logit, in the byte-level alphabet. That of a token that is never allowed is empty. */
  readonly lines: string;
  readonly stops: readonly number[];
  /** For each state of the UTF-8 decoder, the mask of the tokens that may follow. */
  readonly wellFormed: readonly Int32Array[];
  stateAfter(state: number, id: number): number;
}

export const BETWEEN_CHARACTERS = 0;
const MALFORMED = -1;

/** For each state, the first and last byte of a range and the state that it leads to. */
const UTF8: readonly (readonly (readonly [number, number, number])[])[] = [
  [
    [0x00, 0x7f, 0],
    [0xc2, 0xdf, 1],
    [0xe0, 0xe0, 4],
    [0xed, 0xed, 5],
    [0xe1, 0xef, 2],
    [0xf0, 0xf0, 6],
    [0xf1, 0xf3, 3],
    [0xf4, 0xf4, 7],
  ],
  [[0x80, 0xbf, 0]],
  [[0x80, 0xbf, 1]],
  [[0x80, 0xbf, 2]],
  [[0xa0, 0xbf, 1]],
  [[0x80, 0x9f, 1]],
  [[0x90, 0xbf, 2]],
  [[0x80, 0x8f, 2]],
];
const NEXT_STATE = Int8Array.from(
  { length: UTF8.length * 256 },
  (_, at) => UTF8[at >> 8]?.find(([first, last]) => first <= at % 256 && at % 256 <= last)?.[2] ?? MALFORMED,
);

function decoded(start: number, bytes: Uint8Array): number {
  let state = start;
  for (let at = 0; at < bytes.length && state !== MALFORMED; at++)
    state = NEXT_STATE[state * 256 + (bytes[at] ?? 0)] ?? MALFORMED;
  return state;
}

export async function readVocabulary(tokens: Tokens, logits: number, stops: readonly number[]): Promise<Vocabulary> {
  const { byte_encoder: letters } = new ByteLevelPreTokenizer({ type: "ByteLevel" });
  const bytesOf = (id: number): Uint8Array =>
    id >= tokens.vocabularySize || tokens.isControl(id) || stops.includes(id)
      ? new Uint8Array()
      : tokens.tokenBytes(id);
  const wellFormed = UTF8.map(() => new Int32Array(Math.ceil(logits / 32)));
  const lines: string[] = [];
  for (let id = 0; id < logits; id++) {
    // Other streams go on meanwhile.
    if (id % 2048 === 2047) await setImmediate();
    const bytes = bytesOf(id);
    lines.push(bytes.reduce((line, byte) => line + letters[byte], ""));
    for (const [state, mask] of wellFormed.entries())
      if (decoded(state, bytes) !== MALFORMED) mask[id >> 5] = (mask[id >> 5] ?? 0) | (1 << (id % 32));
  }
  return { lines: lines.join("\n"), stops, wellFormed, stateAfter: (state, id) => decoded(state, bytesOf(id)) };
}
