// Closes a reply's thinking once it has taken so many tokens.
import type { TokenConstraint } from "../../launcher/engine/turn.ts";
import type { TextCodec } from "../../launcher/text/tokenizer.ts";
import { tokenText } from "./reply.ts";
import { type Reading, ReplyParser } from "./reply-parser.ts";
import { allowing, emptyMask } from "./steering.ts";

export interface Budget {
  readonly tokens: number;
  /** The tokens of the marker that ends the thinking. They come on top. */
  readonly closing: readonly number[];
  readonly logits: number;
}

/** The reply's own parser may lag behind the engine, so this has another. `inner` has all other say. */
export function withinBudget(
  codec: TextCodec,
  reading: Reading,
  { tokens, closing, logits }: Budget,
  inner: TokenConstraint | undefined,
): TokenConstraint {
  const parser = new ReplyParser(reading);
  const text = tokenText(codec, reading);
  let [spent, closed] = [0, 0];
  const isDue = (): boolean => parser.isThinking && spent >= tokens;
  return {
    mask: () => (isDue() ? allowing(closing.slice(closed, closed + 1), emptyMask(logits)) : inner?.mask()),
    forced: () => (isDue() ? closing.slice(closed) : (inner?.forced?.() ?? [])),
    accept(id) {
      if (isDue()) closed = (closed + 1) % closing.length;
      else if (parser.isThinking) spent++;
      parser.push(text.push(id, parser.isCalling));
      inner?.accept(id);
    },
  };
}
