import { snakeCase } from "../language/names.ts";
import type { Family } from "../model.ts";
import type { ProductCode } from "./code.ts";

/** One spelling for "some-name", "SOME_NAME" and "isSomeName", padded so that only whole words match. */
function words(text: string): string {
  return `_${snakeCase(text).replace(/[^a-z0-9]+/g, "_")}_`;
}

/** Names of models or of first tries that our code uses as plain words, so that a mention shows nothing. */
const PLAIN_WORDS = new Set("codegen ctrl custom git gpt2 hello moe sample small test tiny".split(" "));

export interface Mention {
  /** path:line */
  readonly place: string;
  readonly name: string;
}

/** The first place in each file where hand-written code spells one of the names. */
export function mentions(code: ProductCode, names: readonly string[]): Mention[] {
  const spellings = new Map(names.filter((name) => !PLAIN_WORDS.has(name)).map((name) => [words(name), name]));
  const namesIn = (text: string): string[] => {
    // Lower-casing first also finds a name whose own capitals fall inside a word.
    const spelt = words(text) + words(text.toLowerCase());
    return [...spellings].filter(([spelling]) => spelt.includes(spelling)).map(([, name]) => name);
  };
  return [...code].flatMap(([path, fragments]) => {
    const all = [{ line: 1, text: path }, ...fragments];
    // Nearly every file has none, which one look at the whole shows.
    if (namesIn(all.map(({ text }) => text).join("\n")).length === 0) return [];
    const found = new Map<string, string>();
    for (const { line, text } of all) {
      for (const name of namesIn(text)) if (!found.has(name)) found.set(name, `${path}:${line}`);
    }
    return [...found].map(([name, place]) => ({ place, name }));
  });
}

export function checkNames(code: ProductCode, families: readonly Family[]): string[] {
  return mentions(
    code,
    families.flatMap(({ id, modelTypes }) => [...modelTypes, id]),
  ).map(
    ({ place, name }) =>
      `${place}: names the family "${name}" outside families/. Move what differs into its descriptor or a block's options, then run \`coli-gen generate\`.`,
  );
}
