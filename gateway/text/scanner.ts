// Reads text that arrives in pieces. Its methods yield while they need more, so a parser on top reads top to bottom, sees
// each character once, and cannot tell where the pieces were cut.
import { LIMITS } from "../../launcher/limits.ts";
import { anyOf } from "../../launcher/text/shield.ts";

export type Waiting<T = void> = Generator<void, T, void>;

const JSON_CHARACTER = /[\s\w,:.+\-"[\]{}]/;

export class Scanner {
  /** While it is set, all that is taken is added to it. */
  record: string | undefined;
  private unread = "";
  private ended = false;

  feed(text: string): void {
    this.unread += text;
  }

  end(): void {
    this.ended = true;
  }

  /** By default, all that has come. */
  take(length = this.unread.length): string {
    const taken = this.unread.slice(0, length);
    this.unread = this.unread.slice(length);
    if (this.record !== undefined) this.record += taken;
    return taken;
  }

  *sees(literal: string): Waiting<boolean> {
    while (!this.ended && this.unread.length < literal.length && literal.startsWith(this.unread)) yield;
    return this.unread.startsWith(literal);
  }

  *accept(literal: string): Waiting<boolean> {
    if (!(yield* this.sees(literal))) return false;
    this.take(literal.length);
    return true;
  }

  /** Takes all ahead of the first character that `other` finds. */
  *skip(other = /\S/): Waiting<string> {
    for (let skipped = ""; ; yield) {
      const at = this.unread.search(other);
      if (at >= 0) return skipped + this.take(at);
      skipped += this.take();
      if (this.ended) return skipped;
    }
  }

  /** Hands over the text ahead of the first marker, and answers that marker without taking it. */
  *until(markers: readonly string[], onText: (text: string) => void): Waiting<string | undefined> {
    const pattern = new RegExp(anyOf(markers));
    for (; ; yield) {
      const found = pattern.exec(this.unread);
      const undecided = this.ended ? this.unread.length : this.partialAt(markers);
      const settled = found && found.index < undecided;
      const text = this.take(settled ? found.index : undecided);
      if (text !== "") onText(text);
      if (settled || this.ended) return found?.[0];
    }
  }

  *textUntil(markers: readonly string[]): Waiting<[text: string, marker: string | undefined]> {
    const pieces: string[] = [];
    const marker = yield* this.until(markers, (piece) => pieces.push(piece));
    return [pieces.join(""), marker];
  }

  /** The text of an object or list whose brackets balance. It gives up at the first character that JSON cannot have. */
  *json(): Waiting<string | undefined> {
    if (!(yield* this.sees("{")) && !(yield* this.sees("["))) return undefined;
    let [text, depth, quoted, escaped] = ["", 0, false, false];
    for (; ; yield) {
      for (let at = 0; at < this.unread.length; at++) {
        const character = this.unread.charAt(at);
        if (depth > LIMITS.jsonDepth || (quoted ? character < " " : !JSON_CHARACTER.test(character))) {
          this.take(at);
          return undefined;
        }
        if (escaped) escaped = false;
        else if (character === '"') quoted = !quoted;
        else if (quoted) escaped = character === "\\";
        else if ("[{".includes(character)) depth++;
        else if ("]}".includes(character) && --depth === 0) return text + this.take(at + 1);
      }
      text += this.take();
      if (this.ended) return undefined;
    }
  }

  /** Where the unread text ends in the beginning of a marker. */
  private partialAt(markers: readonly string[]): number {
    const { unread } = this;
    let first = unread.length;
    for (const marker of markers) {
      let at = unread.indexOf(marker.charAt(0), unread.length - marker.length + 1);
      while (at >= 0 && at < first && !marker.startsWith(unread.slice(at)))
        at = unread.indexOf(marker.charAt(0), at + 1);
      if (at >= 0) first = Math.min(first, at);
    }
    return first;
  }
}
