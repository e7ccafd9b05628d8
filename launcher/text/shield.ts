// Keeps a caller's text from becoming control tokens, whatever a template does with it. Each character that could begin
// one gets a mark behind it. The template's logic does not see marks (jinja.ts), and the encoder removes them once it has
// found the control tokens that are left (encoder.ts), so they make no boundary between tokens.
import { randomInt } from "node:crypto";
import { isRecord } from "../files.ts";

const PUNCTUATION = String.raw`[^\p{L}\p{N}\s_]`;

/** The source of a pattern that finds the longest of these texts. */
export function anyOf(texts: Iterable<string>): string {
  const sorted = [...new Set(texts)].filter(Boolean).sort((a, b) => b.length - a.length);
  return sorted.map((text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")).join("|") || "(?!)";
}

/** No caller can know it. Digits pass through JSON, escaping and changes of case. */
export function secretDigits(): string {
  return `1${Array.from({ length: 15 }, () => randomInt(2, 10)).join("")}`;
}

export class Shield {
  readonly mark = secretDigits();
  private readonly starts: RegExp;
  /** For spellings that begin with a letter, since marking each such letter would hide keys from the template. */
  private readonly unfinished: RegExp;
  private readonly middles: RegExp;
  private readonly character = new RegExp(`.(?:${this.mark})*`, "gsu");

  constructor(spellings: readonly string[]) {
    const punctuated = new RegExp(`^${PUNCTUATION}`, "u");
    const firsts = spellings.flatMap((spelling) => punctuated.exec(spelling)?.[0] ?? []);
    const others = spellings.filter((spelling) => !punctuated.test(spelling));
    this.starts = new RegExp(`${anyOf(firsts)}|(?=${anyOf(others)}).`, "gsu");
    const beginnings = others.flatMap((spelling) => Array.from(spelling, (_, end) => spelling.slice(0, end)));
    this.unfinished = new RegExp(String.raw`(?:${anyOf(beginnings)})(?=\s*$)`);
    const edges = new RegExp(`^${PUNCTUATION}+|${PUNCTUATION}+$`, "gu");
    const cores = anyOf(spellings.map((spelling) => spelling.replace(edges, "")));
    this.middles = new RegExp(String.raw`^\s*${PUNCTUATION}{0,8}(?:${cores})(?![\p{L}\p{N}_])`, "u");
  }

  markStarts(text: string): string {
    return text.replace(this.starts, `$&${this.mark}`);
  }

  /**
   * Marks each text and key. A template may also begin a token itself, as in `"<" + key + ">"`, so a text that would go
   * on with one, or ends in the beginning of one, is marked too, unless it is one of the template's own `words`.
   */
  protect<T>(value: T, words: ReadonlySet<string>): T {
    if (Array.isArray(value)) return value.map((each) => this.protect(each, words)) as T;
    if (isRecord(value)) return Object.fromEntries(this.protect(Object.entries(value), words)) as T;
    if (typeof value !== "string") return value;
    const marked = this.markStarts(value);
    if (words.has(value)) return marked as T;
    return marked.replace(this.unfinished, `$&${this.mark}`).replace(this.middles, `$&${this.mark}`) as T;
  }

  unmark(text: string): string {
    return text.replaceAll(this.mark, "");
  }

  /** Each with its marks. */
  characters(text: string): string[] {
    return text.match(this.character) ?? [];
  }
}
