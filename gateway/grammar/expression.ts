// Grammars over Unicode text, as both GBNF and JSON schemas are read into.

/** First and last code point. */
export type Range = readonly [number, number];

export type Expression =
  | { readonly kind: "text"; readonly text: string }
  /** The ranges are sorted and apart. */
  | { readonly kind: "class"; readonly ranges: readonly Range[] }
  | { readonly kind: "rule"; readonly name: string }
  | { readonly kind: "sequence" | "choice"; readonly parts: readonly Expression[] }
  | { readonly kind: "repeat"; readonly part: Expression; readonly min: number; readonly max: number };

export type Rules = Map<string, Expression>;

export const ROOT = "root";
export const MAX_NESTING = 64;
export const MAX_COUNT = 1_000_000;
export const LAST_CODE_POINT = 0x10ffff;

const SURROGATES: Range = [0xd800, 0xdfff];

/** A string stands for its text. */
type Part = Expression | string;

function expressionOf(part: Part): Expression {
  return typeof part === "string" ? { kind: "text", text: part } : part;
}

export function rule(name: string): Expression {
  return { kind: "rule", name };
}

export function sequence(parts: readonly Part[]): Expression {
  return { kind: "sequence", parts: parts.map(expressionOf) };
}

export function choice(parts: readonly Part[]): Expression {
  return { kind: "choice", parts: parts.map(expressionOf) };
}

export function repeat(part: Part, min: number, max = Infinity): Expression {
  return max === 0 ? sequence([]) : { kind: "repeat", part: expressionOf(part), min, max };
}

export function complement(ranges: readonly Range[]): Range[] {
  const gaps: Range[] = [];
  let next = 0;
  for (const [first, last] of ranges.toSorted((one, other) => one[0] - other[0])) {
    if (first > next) gaps.push([next, first - 1]);
    next = Math.max(next, last + 1);
  }
  return next > LAST_CODE_POINT ? gaps : [...gaps, [next, LAST_CODE_POINT]];
}

export function without(ranges: readonly Range[], others: readonly Range[]): Range[] {
  return complement([...complement(ranges), ...others]);
}

export function oneOf(ranges: readonly Range[]): Expression {
  return { kind: "class", ranges: without(ranges, [SURROGATES]) };
}

export function rangesOf(characters: string): Range[] {
  return Array.from(characters, (character) => [character.codePointAt(0) ?? 0, character.codePointAt(0) ?? 0]);
}

function partsOf(expression: Expression): readonly Expression[] {
  if (expression.kind === "repeat") return [expression.part];
  return "parts" in expression ? expression.parts : [];
}

/** The names of the rules that no text completes. A model that entered one could never stop. */
export function endlessRules(rules: Rules): string[] {
  // Each expression waits for so many of its parts to prove finite.
  const missing = new Map<Expression, number>();
  const users = new Map<Expression, Expression[]>();
  const finite: Expression[] = [];
  const seen = new Set(rules.values());
  for (const expression of seen) {
    const parts = expression.kind === "rule" ? [rules.get(expression.name) ?? expression] : partsOf(expression);
    let count = parts.length;
    if (expression.kind === "choice" || (expression.kind === "class" && expression.ranges.length === 0)) count = 1;
    if (expression.kind === "repeat" && expression.min === 0) count = 0;
    missing.set(expression, count);
    if (count === 0) finite.push(expression);
    for (const part of parts) {
      seen.add(part);
      if (!users.get(part)?.push(expression)) users.set(part, [expression]);
    }
  }
  for (const expression of finite) {
    for (const user of users.get(expression) ?? []) {
      const count = (missing.get(user) ?? 0) - 1;
      missing.set(user, count);
      if (count === 0) finite.push(user);
    }
  }
  return [...rules].filter(([, body]) => (missing.get(body) ?? 0) > 0).map(([name]) => name);
}
