// Encodes text in which only some spellings of control tokens are meant as such.
import { isDeepStrictEqual } from "node:util";
import type { AddedToken, Tokenizer } from "@huggingface/tokenizers";
import { anyOf, Shield } from "./shield.ts";

/**
 * Publishers leave the `special` flag off many tokens that frame a conversation, so that decoding keeps them. Those are
 * told from added words and runs of spaces by their shape, or by being in `framing`: the template and the reply's markers.
 */
function isControl({ special, content }: AddedToken, framing: string): boolean {
  return (
    special ||
    /^<[|｜].+[|｜]>$/.test(content) ||
    (/^[^\p{L}\p{N}\s].*\p{L}/u.test(content) && framing.includes(content))
  );
}

export class Encoder {
  readonly shield: Shield;
  readonly controls: ReadonlySet<number>;
  private readonly added: ReadonlyMap<string, AddedToken>;
  private readonly unmarkedControl: RegExp;
  private readonly addedWord: RegExp;

  constructor(
    private readonly tokenizer: Tokenizer,
    framing: string,
  ) {
    const added = [...tokenizer.get_added_tokens_decoder().values()];
    const controls = added.filter((token) => isControl(token, framing));
    const spellings = controls.map(({ content }) => content);
    this.controls = new Set(controls.map(({ id }) => id));
    this.added = new Map(added.map((token) => [token.content, token]));
    this.shield = new Shield(spellings);
    // A mark falls behind a whole spelling only if that is one character, or ends in a word.
    const whole = spellings.filter((spelling) => /^.$|[\p{L}\p{N}_]$/su.test(spelling));
    this.unmarkedControl = new RegExp(`(${anyOf(spellings)})(?!(?<=${anyOf(whole)})${this.shield.mark})`);
    this.addedWord = new RegExp(
      `(${anyOf(added.flatMap(({ id, content }) => (this.controls.has(id) ? [] : content)))})`,
    );
  }

  /** What a template wrote, with the shield's marks in the caller's text. Nothing is added: a template has its own BOS. */
  marked(text: string): number[] {
    return this.sections(text.split(this.unmarkedControl).map((section) => this.shield.unmark(section)));
  }

  /** With no control token. */
  text(text: string): number[] {
    return this.sections([text]);
  }

  /** With no added token of any kind. */
  plain(text: string, section = 0): number[] {
    if (text === "") return [];
    const { normalizer, pre_tokenizer } = this.tokenizer;
    const normal = normalizer?.normalize(text) ?? text;
    return (pre_tokenizer?.pre_tokenize(normal, { section_index: section }) ?? [normal]).flatMap((word) =>
      this.word(word),
    );
  }

  /** Text at the even places, and control tokens at the odd ones. */
  private sections(sections: readonly string[]): number[] {
    const whole = sections.join("");
    // Nearly always the text spells no control token, even once normalised, and the tokenizer's own answer stands.
    if (isDeepStrictEqual(whole.split(this.unmarkedControl), sections)) {
      const { ids } = this.tokenizer.encode(whole, { add_special_tokens: false });
      if (ids.filter((id) => this.controls.has(id)).length <= sections.length >> 1) return ids;
    }
    return this.around(sections, (text, outer) =>
      this.around(text.split(this.addedWord), (rest, inner) => this.plain(rest, outer + inner)),
    );
  }

  private around(sections: readonly string[], encode: (text: string, index: number) => number[]): number[] {
    const tokenAt = (index: number): AddedToken | undefined => this.added.get(sections[index] ?? "");
    return sections.flatMap((section, index) => {
      if (index % 2 === 1) return tokenAt(index)?.id ?? [];
      const rest = tokenAt(index - 1)?.rstrip ? section.trimStart() : section;
      return encode(tokenAt(index + 1)?.lstrip ? rest.trimEnd() : rest, index);
    });
  }

  /** A control token that is in the model's own vocabulary too can come of a word. It is spelt letter by letter instead. */
  private word(word: string): number[] {
    return (this.tokenizer.model?.encode([word]) ?? []).flatMap((token) => {
      const id = this.tokenizer.token_to_id(token);
      if (id === undefined || !this.controls.has(id) || !word.includes(token)) return id ?? [];
      const letters = [...token];
      return letters.length > 1 ? letters.flatMap((letter) => this.word(letter)) : [];
    });
  }
}
