// Writes rules in the dialect of XGrammar, with none of the user's own names or spellings.
import { Refusal } from "../../launcher/errors.ts";
import { complement, type Expression, LAST_CODE_POINT, type Range, ROOT, type Rules, without } from "./expression.ts";

const MAX_LENGTH = 4 << 20;
const ASCII: Range = [0, 0x7f];
const WIDE: Range = [0x80, LAST_CODE_POINT];
const SURROGATES: Range = [0xd800, 0xdfff];

function spell(point: number): string {
  const character = String.fromCodePoint(point);
  if (/\w/.test(character)) return character;
  return point > 0xffff ? `\\U${point.toString(16).padStart(8, "0")}` : `\\u${point.toString(16).padStart(4, "0")}`;
}

function spellRanges(ranges: readonly Range[]): string {
  return ranges.map(([first, last]) => (first === last ? spell(first) : `${spell(first)}-${spell(last)}`)).join("");
}

/** Pieces in which each byte of the UTF-8 form runs through a range of its own, whatever the others are. */
function byteAligned([first, last]: Range): Range[] {
  const cut = (end: number): Range[] => [...byteAligned([first, end]), ...byteAligned([end + 1, last])];
  for (const end of [0x7f, 0x7ff, 0xffff]) if (first <= end && end < last) return cut(end);
  if (last <= 0x7f) return [[first, last]];
  for (const low of [0x3f, 0xfff, 0x3ffff]) {
    if ((first & ~low) === (last & ~low)) break;
    if ((first & low) !== 0) return cut(first | low);
    if ((last & low) !== low) return cut((last & ~low) - 1);
  }
  return [[first, last]];
}

/** Each range is written twice, since XGrammar takes a class with one member for a character and not a byte. */
function spellBytes([first, last]: Range): string {
  const highs = Buffer.from(String.fromCodePoint(last));
  const lows = Buffer.from(String.fromCodePoint(first));
  return Array.from(lows, (low, at) => `[${spellRanges([[low, highs[at] ?? low]]).repeat(2)}]`).join(" ");
}

export function writeEbnf(rules: Rules): string {
  const numbers = new Map([...rules.keys()].map((name, index) => [name, index]));
  const wideClasses = new Map<string, string>();
  let length = 0;

  // XGrammar's classes are of bytes, except that a negated one takes every character past ASCII. Any other class with
  // such characters is spelt in UTF-8, two rules down: inlined into a lookahead or a long repetition, it is misread.
  function writeClass(ranges: readonly Range[]): string {
    const lacking = without(complement(ranges), [SURROGATES]);
    if (without(ranges, [ASCII]).length === 0) return `[${spellRanges(ranges)}]`;
    if (without(lacking, [ASCII]).length === 0) return `[^${spellRanges(without(lacking, [WIDE]))}]`;
    const body = ranges.flatMap(byteAligned).map(spellBytes).join(" | ");
    const name = wideClasses.get(body) ?? `c${wideClasses.size}`;
    wideClasses.set(body, name);
    length += body.length;
    return name;
  }

  function write(expression: Expression): string {
    if (++length > MAX_LENGTH) throw new Refusal("The output format makes too large a grammar. Simplify it.");
    switch (expression.kind) {
      case "text":
        length += expression.text.length;
        return `"${Array.from(expression.text, (character) => spell(character.codePointAt(0) ?? 0)).join("")}"`;
      case "class":
        return writeClass(expression.ranges);
      case "rule":
        return `r${numbers.get(expression.name)}`;
      case "repeat": {
        const { part, min, max } = expression;
        const counts = max === Infinity ? (["*", "+"][min] ?? `{${min},}`) : `{${min},${max}}`;
        const written = write(part);
        return (/[*+}]$/.test(written) ? `(${written})` : written) + counts;
      }
      default: {
        const parts = expression.parts.map(write);
        return parts.length > 1 ? `(${parts.join(expression.kind === "choice" ? " | " : " ")})` : (parts[0] ?? '""');
      }
    }
  }

  const lines = [...rules.values()].map((body, index) => `r${index} ::= ${write(body)}`);
  const classes = [...wideClasses].map(([body, name]) => `${name} ::= ${name}bytes\n${name}bytes ::= ${body}`);
  return [`root ::= r${numbers.get(ROOT)}`, ...lines, ...classes, ""].join("\n");
}
