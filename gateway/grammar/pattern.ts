// The insides of the JSON strings whose value matches a regular expression.
import { messageOf } from "../../launcher/errors.ts";
import {
  choice,
  complement,
  type Expression,
  LAST_CODE_POINT,
  MAX_COUNT,
  MAX_NESTING,
  oneOf,
  type Range,
  rangesOf,
  repeat,
  sequence,
  without,
} from "./expression.ts";
import { areCounts, countsOf } from "./gbnf.ts";

const ESCAPED = '"\\\b\f\n\r\t';
const NOT_AS_THEY_ARE: readonly Range[] = [[0, 0x1f], ...rangesOf('"\\')];
const ATOM = /\[(?:\\.|[^\\\]])*\]|\\(?:[pPu]\{[^}]*\}|u[dD][89abAB]..\\u[dD][c-fC-F]..|u.{4}|x..|c.|.)|[^|()^$]/suy;
const QUANTIFIER = /(?:[*+?]|\{(\d+)(?:(,)(\d*))?})/y;
/** Scanning Unicode for the members of classes holds up the server, so a schema has a budget of code points. */
const MAX_SCANNED = 24 * LAST_CODE_POINT;

export const UNESCAPED = oneOf(complement(NOT_AS_THEY_ARE));

function inJson(ranges: readonly Range[]): Expression {
  const has = (character: string): boolean => without(rangesOf(character), ranges).length === 0;
  const plain = without(ranges, NOT_AS_THEY_ARE);
  const escapes = [...ESCAPED].filter(has).map((character) => JSON.stringify(character).slice(1, -1));
  return choice(plain.length > 0 ? [oneOf(plain), ...escapes] : escapes);
}

/** Every character up to `last`, in two texts since the surrogates lie between them. */
function charactersUpTo(last: number): string[] {
  return without([[0, last]], [[0xd800, 0xdfff]]).map(([first, end]) => {
    let text = "";
    for (let from = first; from <= end; from += 4096)
      text += String.fromCodePoint(...Array.from({ length: Math.min(4096, end + 1 - from) }, (_, at) => from + at));
    return text;
  });
}

export type PatternReader = (pattern: string, refuse: (cause: string) => never) => Expression;

/** One for a schema, whose patterns share what is known of their classes. */
export function patternReader(): PatternReader {
  const alphabets = new Map<number, string[]>();
  const atoms = new Map<string, Expression>();
  let scanned = 0;

  /** JavaScript says what a class holds. The last code point that is tried stands for all that follow. */
  function membersOf(atom: string): Range[] {
    let last = 0x80;
    if (/\\[sSxu]|^\.$|[^ -~]/.test(atom)) last = 0x10000;
    if (/\\(?:[pP]|u[{dD])|[\u{10000}-\u{10ffff}]/u.test(atom)) last = LAST_CODE_POINT;
    scanned += last;
    if (!alphabets.has(last)) alphabets.set(last, charactersUpTo(last));
    const runs = (alphabets.get(last) ?? []).flatMap((text) => text.match(new RegExp(`(?:${atom})+`, "gu")) ?? []);
    return runs.map((run) => {
      const end = [...run.slice(-2)].at(-1)?.codePointAt(0) ?? 0;
      return [run.codePointAt(0) ?? 0, end === last ? LAST_CODE_POINT : end];
    });
  }

  return (written, refuse) => {
    // Other dialects let any punctuation be escaped.
    const pattern = written.replace(/\\(.)/gs, (whole, mark: string) =>
      /[ !"#%&',:;<=>@_`~-]/.test(mark) ? `\\x${mark.charCodeAt(0).toString(16)}` : whole,
    );
    try {
      new RegExp(pattern, "u");
    } catch (error) {
      refuse(`is not a regular expression (${messageOf(error).split(": ").at(-1)})`);
    }
    const anything = repeat(inJson(complement([])), 0);
    let at = 0;

    function take(token: RegExp): RegExpExecArray | null {
      token.lastIndex = at;
      const match = token.exec(pattern);
      if (match) at = token.lastIndex;
      return match;
    }

    function element(depth: number): Expression | undefined {
      if (take(/\(\?<?[=!]|\\[bBk1-9]/y)) refuse("has a lookaround, a word boundary or a backreference");
      if (take(/\((?:\?:|\?<[^>]*>)?/y)) {
        const group = alternatives(depth + 1);
        at++;
        return group;
      }
      const atom = take(ATOM)?.[0];
      if (atom === undefined) return undefined;
      if (!/^[.[\\]/.test(atom)) return sequence([JSON.stringify(atom).slice(1, -1)]);
      const members = atoms.get(atom) ?? inJson(membersOf(atom));
      if (scanned > MAX_SCANNED) refuse("is one too many with classes of Unicode characters");
      if ("parts" in members && members.parts.length === 0) refuse(`has ${atom}, which holds no printable character`);
      atoms.set(atom, members);
      return members;
    }

    function alternatives(depth: number): Expression {
      if (depth > MAX_NESTING) refuse(`nests groups deeper than ${MAX_NESTING}`);
      const options: Expression[] = [];
      do {
        const parts = depth > 0 || take(/\^/y) ? [] : [anything];
        for (let part = element(depth); part; part = element(depth)) {
          const match = take(QUANTIFIER);
          if (match && !areCounts(...countsOf(match))) refuse(`has a count above ${MAX_COUNT}`);
          if (match) take(/\?/y);
          parts.push(match ? repeat(part, ...countsOf(match)) : part);
        }
        if (depth === 0 && !take(/\$(?=\||$)/y)) parts.push(anything);
        if (take(/[$^]/y)) refuse("has ^ or $ elsewhere than at its ends");
        options.push(sequence(parts));
      } while (take(/\|/y));
      return choice(options);
    }

    return alternatives(0);
  };
}
