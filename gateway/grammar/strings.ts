// JSON strings, of any length or a counted one.
import { choice, type Expression, oneOf, rangesOf, repeat, rule, sequence } from "./expression.ts";
import { UNESCAPED } from "./pattern.ts";

/**
 * Compiling tries the whole vocabulary at each counted place, and a mask tries again the tokens that cross the end of a
 * rule. So all strings count with the same rules, in runs of this many characters.
 */
const RUN = 32;

const HEX = oneOf(rangesOf("0123456789abcdefABCDEF"));
const ESCAPE = choice([
  sequence(["\\", oneOf(rangesOf('"\\/bfnrt'))]),
  // No surrogates, which could come alone.
  sequence(["\\u", oneOf(rangesOf("0123456789abcefABCEF")), HEX, HEX, HEX]),
]);

const REST = rule("rest");
const exactly = (count: number): Expression => (count > 0 ? rule(`exactly ${count}`) : sequence([]));
/** With the closing quote. */
const upTo = (count: number): Expression => (count > 0 ? rule(`up to ${count}`) : sequence(['"']));

function characterThen(next: Expression): Expression[] {
  return [sequence([UNESCAPED, next]), sequence([rule("escape"), next])];
}

export const STRING_RULES: readonly (readonly [string, Expression])[] = [
  ["escape", ESCAPE],
  ["rest", choice(['"', ...characterThen(REST)])],
  ...Array.from({ length: RUN }, (_, fewer): [string, Expression][] => [
    [`exactly ${fewer + 1}`, choice(characterThen(exactly(fewer)))],
    [`up to ${fewer + 1}`, choice(['"', ...characterThen(upTo(fewer))])],
  ]).flat(),
];

function restUpTo(most: number): Expression {
  if (most === Infinity) return REST;
  if (most <= RUN) return upTo(most);
  const runs = Math.floor(most / RUN);
  return choice([
    sequence([repeat(exactly(RUN), 0, runs - 1), upTo(RUN - 1)]),
    sequence([repeat(exactly(RUN), runs, runs), upTo(most % RUN)]),
  ]);
}

/** The counts are of code points. */
export function stringOf(least: number, most: number): Expression {
  const runs = Math.floor(least / RUN);
  return sequence(['"', repeat(exactly(RUN), runs, runs), exactly(least % RUN), restUpTo(most - least)]);
}
