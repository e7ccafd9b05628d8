// Tokenising a body of megabytes would stall every stream for seconds, only for the prompt to be refused.
import { ServiceError } from "../service.ts";

const SLICE_CHARACTERS = 8192;
/** Shorter texts are simply tokenised. Few that fit are longer, so few are tokenised twice. */
const QUICK_CHARACTERS = 1 << 17;
const CHARACTERS_PER_TOKEN = 6;

/** Counts by slices, and gives up at twice the context, which is far more than the cuts can add. */
export function refuseOverlong(text: string, context: number, encode: (slice: string) => readonly number[]): void {
  if (text.length <= Math.max(QUICK_CHARACTERS, CHARACTERS_PER_TOKEN * context)) return;
  let tokens = 0;
  for (let at = 0; at < text.length; at += SLICE_CHARACTERS) {
    tokens += encode(text.slice(at, at + SLICE_CHARACTERS)).length;
    if (tokens <= 2 * context) continue;
    const message = `The prompt has ${text.length} characters, far more than the context of ${context} tokens holds.`;
    throw new ServiceError("context_length_exceeded", `${message} Shorten it, or raise --ctx.`);
  }
}
