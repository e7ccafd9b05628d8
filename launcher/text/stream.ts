export interface TextStream {
  /** The text that this token completes; empty while a character is unfinished. */
  push(id: number): string;
  /** What was held back. An unfinished character becomes U+FFFD. */
  end(): string;
}

const REPLACEMENT = "\uFFFD";

/**
 * A character has at most four bytes and a token at least one, so four tokens hold the whole of the last character.
 * What a decoder does to the start of the window (a dropped space, a cut character) it does before and after a push.
 */
const WINDOW_TOKENS = 4;

/** Streams `decode` at a constant cost per token. `hasText` is false for the ids that `decode` skips. */
export function textStream(decode: (ids: number[]) => string, hasText: (id: number) => boolean): TextStream {
  let recent: number[] = [];
  return {
    push(id: number): string {
      if (!hasText(id)) return "";
      const sent = settled(decode(recent)).length;
      recent.push(id);
      const piece = settled(decode(recent)).slice(sent);
      recent = recent.slice(-WINDOW_TOKENS);
      return piece;
    },
    end(): string {
      const rest = decode(recent).endsWith(REPLACEMENT) ? REPLACEMENT : "";
      recent = [];
      return rest;
    },
  };
}

/** An unfinished character decodes as one U+FFFD at the end, which the next token may still replace. */
function settled(text: string): string {
  return text.endsWith(REPLACEMENT) ? text.slice(0, -1) : text;
}
