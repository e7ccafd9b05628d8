// The JSON numbers between two bounds, in plain decimals.
import { choice, type Expression, oneOf, repeat, sequence } from "./expression.ts";

export interface Bounds {
  readonly minimum?: number | undefined;
  readonly maximum?: number | undefined;
  readonly exclusiveMinimum?: number | undefined;
  readonly exclusiveMaximum?: number | undefined;
}

export const MAX_DECIMALS = 8;

const digit = (first: string, last: string): Expression => oneOf([[first.charCodeAt(0), last.charCodeAt(0)]]);
const DIGIT = digit("0", "9");
const WHOLE = choice(["0", sequence([digit("1", "9"), repeat(DIGIT, 0, 18)])]);

/** Their digits are counted so that a weak model finishes, and the exponent so that the number is finite. */
export const ANY_INTEGER = sequence([repeat("-", 0, 1), WHOLE]);
export const ANY_NUMBER = sequence([
  ANY_INTEGER,
  repeat(sequence([".", repeat(DIGIT, 1, 17)]), 0, 1),
  repeat(sequence([choice(["e", "E"]), repeat(choice(["+", "-"]), 0, 1), repeat(DIGIT, 1, 2)]), 0, 1),
]);

/** Rows of digit classes that cover `low` to `high`, which are equally long. */
function digitRows(low: string, high: string): Expression[][] {
  if (low === "") return [[]];
  const [first, last] = [low.charAt(0), high.charAt(0)];
  const under = (head: string, from: string, to: string): Expression[][] =>
    digitRows(from, to).map((row) => [digit(head, head), ...row]);
  if (first === last) return under(first, low.slice(1), high.slice(1));
  const [zeros, nines] = ["0".repeat(low.length - 1), "9".repeat(low.length - 1)];
  if (!low.endsWith(zeros))
    return [...under(first, low.slice(1), nines), ...digitRows(`${Number(first) + 1}${zeros}`, high)];
  if (!high.endsWith(nines))
    return [...digitRows(low, `${Number(last) - 1}${nines}`), ...under(last, zeros, high.slice(1))];
  return [[digit(first, last), ...Array.from(zeros, () => DIGIT)]];
}

/** `low` to `high`, neither negative, with a point ahead of the last `decimals` digits. */
function magnitudes(low: number, high: number, decimals: number): Expression[] {
  const spelt = (value: number): string => String(value).padStart(decimals + 1, "0");
  const rows: Expression[][] = [];
  for (let from = low; from <= high; from = 10 ** spelt(from).length)
    rows.push(...digitRows(spelt(from), spelt(Math.min(high, 10 ** spelt(from).length - 1))));
  return rows.map((row) => sequence(decimals ? [...row.slice(0, -decimals), ".", ...row.slice(-decimals)] : row));
}

/** The least whole number from `-limit` to `limit` that passes a test which only larger ones also pass. */
function least(limit: number, passes: (value: number) => boolean): number {
  let [low, high] = [-limit, limit + 1];
  while (low < high) {
    const middle = Number((BigInt(low) + BigInt(high)) >> 1n);
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Undefined if there is none. Each is compared as the double that a JSON parser makes of it. */
export function numbersWithin(bounds: Bounds, whole: boolean): Expression | undefined {
  const { minimum = -Infinity, maximum = Infinity, exclusiveMinimum = -Infinity, exclusiveMaximum = Infinity } = bounds;
  const options: Expression[] = [];
  for (let decimals = 0; decimals <= (whole ? 0 : MAX_DECIMALS); decimals++) {
    const limit = decimals ? 1e15 - 1 : Number.MAX_SAFE_INTEGER;
    const parsed = (scaled: number): number => Number(`${scaled}e-${decimals}`);
    const low = least(limit, (scaled) => parsed(scaled) >= minimum && parsed(scaled) > exclusiveMinimum);
    const high = least(limit, (scaled) => parsed(scaled) > maximum || parsed(scaled) >= exclusiveMaximum) - 1;
    options.push(...magnitudes(Math.max(low, 0), high, decimals));
    options.push(...magnitudes(Math.max(-high, 1), -low, decimals).map((row) => sequence(["-", row])));
  }
  return options.length > 0 ? choice(options) : undefined;
}
