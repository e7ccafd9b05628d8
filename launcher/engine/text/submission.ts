// What one of Colibrì's SUBMIT frames asks for.
import { Refusal } from "../../errors.ts";
import { countIn, EXTENSION_FIELD, type Received } from "./codec.ts";

export interface Submission {
  readonly slot: number;
  readonly maxTokens: number;
  readonly temperature: number;
  readonly topP: number;
  /** 0 for none. */
  readonly logprobs: number;
  readonly pin: boolean;
  /** The prompt is decimal ids. */
  readonly ids: boolean;
  /** Mel levels. */
  readonly audio: Buffer | undefined;
}

/** The highest value of each. */
const KEYS = new Map(Object.entries({ logprobs: 32, pin: 1, ids: 1 }));
const AUDIO_LEVELS = 16;

function realIn(field = ""): number {
  return /^(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(field) ? Number(field) : Number.NaN;
}

function keysIn(fields: readonly string[]): Map<string, number> {
  // One dialect has the extension's length ahead of the keys, and perhaps that of a stable prefix, which is only a hint.
  let first = EXTENSION_FIELD;
  while (first < EXTENSION_FIELD + 2 && countIn(fields[first]) !== undefined) first++;
  const keys = new Map<string, number>();
  for (const field of fields.slice(first)) {
    const [, key = "", value] = /^(\w+)=(\d+)$/.exec(field) ?? [];
    if (keys.has(key) || !(Number(value) <= (KEYS.get(key) ?? -1))) throw new Refusal(`Bad ${field}.`);
    keys.set(key, Number(value));
  }
  return keys;
}

export function submissionOf({ fields, extension }: Received, slots: number): Submission {
  const [slot, maxTokens] = [countIn(fields[2]), countIn(fields[4])];
  const [temperature, topP] = [realIn(fields[5]), realIn(fields[6])];
  const { logprobs = 0, pin, ids } = Object.fromEntries(keysIn(fields));
  if (slot === undefined || slot >= slots) throw new Refusal(`Slots run from 0 to ${slots - 1}.`);
  if (maxTokens === undefined || maxTokens + logprobs === 0) throw new Refusal("Bad max_tokens.");
  if (!(temperature <= 1e6)) throw new Refusal("Bad temperature.");
  if (!(topP >= 1e-300 && topP <= 1)) throw new Refusal("Bad top_p.");
  // The other extension is a grammar. It only ever proposes draft tokens, so the reply is the same without it.
  const audio = extension.length > 0 && extension.every((byte) => byte < AUDIO_LEVELS) ? extension : undefined;
  return { slot, maxTokens, temperature, topP, logprobs, pin: pin === 1, ids: ids === 1, audio };
}
