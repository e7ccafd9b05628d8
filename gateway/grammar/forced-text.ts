// What is left of a text that a grammar forces, and the tokens that the model is likely to write it with.
import type { Tokens } from "./vocabulary.ts";

/** More than the deepest draft covers. */
const SPELT_BYTES = 256;

export class ForcedText {
  private bytes = Buffer.alloc(0);

  constructor(private readonly tokens: Tokens) {}

  get isSpent(): boolean {
    return this.bytes.length === 0;
  }

  /** A choice within a character leaves a part of it at the end, which XGrammar decodes as some other character. */
  set(text: string): void {
    this.bytes = Buffer.from(text.replace(/\P{ASCII}$/u, ""));
  }

  pass(id: number): void {
    if (!this.isSpent) this.bytes = this.bytes.subarray(this.tokens.tokenBytes(id).length);
  }

  /** Of its start. There is none where the tokenizer would change the text. */
  spelling(): number[] {
    const text = this.bytes.toString("utf8", 0, SPELT_BYTES).replace(/\ufffd$/, "");
    if (text === "") return [];
    // Some tokenizers put a space ahead of a text, which a line break then takes.
    return this.endOf(text, text) ?? this.endOf(`\n${text}`, text) ?? [];
  }

  /** The last tokens of `whole`, if some spell just `end`. */
  private endOf(whole: string, end: string): number[] | undefined {
    const ids = this.tokens.encodeText(whole);
    const wanted = Buffer.from(end);
    let spelt = Buffer.alloc(0);
    const first = ids.findLastIndex((id) => {
      spelt = Buffer.concat([this.tokens.tokenBytes(id), spelt]);
      return spelt.length >= wanted.length;
    });
    return spelt.equals(wanted) ? ids.slice(first) : undefined;
  }
}
