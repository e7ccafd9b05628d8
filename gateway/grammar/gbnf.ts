// Reads llama.cpp's GBNF. XGrammar's own dialect lacks `.`, empty alternatives and some escapes, and reserves names.
import { Refusal } from "../../launcher/errors.ts";
import {
  choice,
  complement,
  type Expression,
  endlessRules,
  LAST_CODE_POINT,
  MAX_COUNT,
  MAX_NESTING,
  oneOf,
  type Range,
  ROOT,
  type Rules,
  repeat,
  rule,
  sequence,
} from "./expression.ts";

const SPACE = /\s+|#[^\r\n]*/y;
const NAME = /[\w-]+/y;
const QUANTIFIER = /[*+?]|\{\s*(\d*)\s*(?:(,)\s*(\d*)\s*)?\}/y;
const NUMBERED = /\\(?:x([\da-fA-F]{2})|u([\da-fA-F]{4})|U([\da-fA-F]{8}))/y;
const ESCAPES: Readonly<Record<string, string>> = { n: "\n", r: "\r", t: "\t" };

/** The counts of `*`, `+`, `?` or braces, from a match with the groups of QUANTIFIER. */
export function countsOf([mark, least, comma, most]: readonly (string | undefined)[]): [number, number] {
  if (least === undefined) return [mark === "+" ? 1 : 0, mark === "?" ? 1 : Infinity];
  return [Number(least), comma ? Number(most || Infinity) : Number(least)];
}

export function areCounts(min: number, max: number): boolean {
  return min <= max && (max === Infinity ? min : max) <= MAX_COUNT;
}

export function readGbnf(source: string): Rules {
  const rules: Rules = new Map();
  const firstUses = new Map<string, number>();
  let at = 0;

  function refuse(cause: string, where = at): never {
    const lines = source.slice(0, where).split("\n");
    throw new Refusal(`The grammar, line ${lines.length}, column ${(lines.at(-1)?.length ?? 0) + 1}: ${cause}.`);
  }

  function take(pattern: RegExp): RegExpExecArray | null {
    pattern.lastIndex = at;
    const match = pattern.exec(source);
    if (match) at = pattern.lastIndex;
    return match;
  }

  function next(pattern: RegExp): RegExpExecArray | null {
    while (take(SPACE));
    return take(pattern);
  }

  function codePoint(opened: number): number {
    const numbered = take(NUMBERED);
    if (numbered) {
      const point = Number.parseInt(numbered[0].slice(2), 16);
      if (point > LAST_CODE_POINT) refuse(`${numbered[0]} is past the end of Unicode`, numbered.index);
      return point;
    }
    const [, escaped, plain] = take(/\\(.)|([^\\])/suy) ?? refuse(`this ${source[opened]} is never closed`, opened);
    if (escaped && /\w/.test(escaped) && !ESCAPES[escaped]) refuse(`\\${escaped} is not an escape of GBNF`, at - 2);
    return (plain ?? ESCAPES[escaped ?? ""] ?? escaped)?.codePointAt(0) ?? 0;
  }

  function literal(opened: number): Expression {
    let text = "";
    while (!take(/"/y)) text += String.fromCodePoint(codePoint(opened));
    if (/\p{Surrogate}/u.test(text)) refuse("this text has half of a surrogate pair", opened);
    return { kind: "text", text };
  }

  function characterClass(opened: number): Expression {
    const negated = take(/\^/y);
    const ranges: Range[] = [];
    while (!take(/]/y)) {
      const first = codePoint(opened);
      const last = take(/-(?!])/y) ? codePoint(opened) : first;
      if (last < first) refuse("this class has a range that runs backwards", opened);
      ranges.push([first, last]);
    }
    const result = oneOf(negated ? complement(ranges) : ranges);
    if (result.kind === "class" && result.ranges.length === 0) refuse("this class has no character", opened);
    return result;
  }

  /** Undefined where the sequence ends. */
  function element(depth: number): Expression | undefined {
    if (next(/"/y)) return literal(at - 1);
    const start = at;
    if (take(/\[/y)) return characterClass(start);
    if (take(/\./y)) return oneOf(complement([]));
    if (take(/\(/y)) {
      const group = alternatives(depth + 1);
      return next(/\)/y) ? group : refuse("this ( is never closed", start);
    }
    if (take(/!?</y)) refuse("tokens such as <think> can't be named in a grammar; write their text in quotes", start);
    const name = take(NAME)?.[0];
    if (name === undefined || next(/::=/y)) {
      at = start;
      return undefined;
    }
    if (!firstUses.has(name)) firstUses.set(name, start);
    return rule(name);
  }

  function alternatives(depth: number): Expression {
    if (depth > MAX_NESTING) refuse(`groups nest deeper than ${MAX_NESTING}`);
    const options: Expression[] = [];
    do {
      const parts: Expression[] = [];
      for (let part = element(depth); part; part = element(depth)) {
        for (let stacked = 0, match = next(QUANTIFIER); match; match = next(QUANTIFIER)) {
          const [min, max] = countsOf(match);
          if (!areCounts(min, max) || !/[\d*+?]/.test(match[0]))
            refuse(`${match[0]} needs counts in rising order, up to ${MAX_COUNT}`, match.index);
          if (++stacked > 2) refuse("too many repetition marks follow each other; use parentheses", match.index);
          part = repeat(part, min, max);
        }
        parts.push(part);
      }
      options.push(sequence(parts));
    } while (next(/\|/y));
    return choice(options);
  }

  while (!next(/$/y)) {
    const start = at;
    const name = take(NAME)?.[0];
    if (name === undefined || !next(/::=/y))
      refuse(`expected a rule, name ::= ..., but found ${JSON.stringify(source.slice(start, start + 20))}`, start);
    if (rules.has(name)) refuse(`the rule ${name} is defined twice`, start);
    rules.set(name, alternatives(0));
  }
  for (const [name, where] of firstUses) if (!rules.has(name)) refuse(`the rule ${name} is not defined`, where);
  if (!rules.has(ROOT)) throw new Refusal(`The grammar has no rule named ${ROOT}, where it would start. Add one.`);
  const endless = endlessRules(rules).at(-1);
  if (endless) throw new Refusal(`The grammar's rule ${endless} never ends. Give it an alternative that does.`);
  return rules;
}
