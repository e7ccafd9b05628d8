// Callers may be plain JavaScript, so nothing is taken on trust.
import type { Prepared } from "./assistant.ts";
import { ColiError } from "./error.ts";
import type { GenerateOptions, Tokens } from "./options.ts";

const MAX_STOPS = 256;

type Rule = readonly [expects: string, holds: (value: unknown) => boolean];

function between(min: number, max: number): Rule {
  return [`a number from ${min} to ${max}`, (value) => typeof value === "number" && value >= min && value <= max];
}

export function whole(min: number, max = Number.MAX_SAFE_INTEGER): Rule {
  const expects = `a whole number from ${min}${max < Number.MAX_SAFE_INTEGER ? ` to ${max}` : ""}`;
  return [expects, (value) => Number.isInteger(value) && between(min, max)[1](value)];
}

function positive(max: number): Rule {
  return [`a number above 0, at most ${max}`, between(1e-300, max)[1]];
}

export const BOOLEAN: Rule = ["true or false", (value) => typeof value === "boolean"];
export const TEXT: Rule = ["a string", (value) => typeof value === "string"];
export const OBJECT: Rule = ["an object", (value) => typeof value === "object" && value !== null];
export const SIGNAL: Rule = ["an AbortSignal", (value) => value instanceof AbortSignal];
const isId = whole(0, 2 ** 31 - 1)[1];

export const GENERATE_RULES: Readonly<Record<keyof GenerateOptions, Rule>> = {
  maxTokens: whole(1),
  temperature: between(0, 1e6),
  topK: whole(0),
  topP: positive(1),
  seed: whole(0),
  presencePenalty: between(-2, 2),
  frequencyPenalty: between(-2, 2),
  repetitionPenalty: positive(100),
  stops: [
    `a list of at most ${MAX_STOPS} token ids`,
    (value) => Array.isArray(value) && value.length <= MAX_STOPS && Array.from(value).every(isId),
  ],
  replace: BOOLEAN,
  media: ["a list of what `engine.image` and `engine.audio` make", Array.isArray],
  signal: SIGNAL,
};

export function check(name: string, value: unknown, [expects, holds]: Rule): void {
  if (holds(value)) return;
  const shown = typeof value === "string" ? JSON.stringify(value) : OBJECT[1](value) ? "an object" : String(value);
  throw new ColiError("refused", `${name} is ${shown.slice(0, 80)}, but must be ${expects}.`);
}

export function refuseUnknown(options: object, known: readonly string[]): void {
  check("options", options, OBJECT);
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown !== undefined)
    throw new ColiError("refused", `There is no option "${unknown}". The options are: ${known.join(", ")}.`);
}

export function checkOptions(options: object, rules: Readonly<Record<string, Rule>>): void {
  refuseUnknown(options, Object.keys(rules));
  for (const [name, value] of Object.entries(options)) if (value !== undefined) check(name, value, rules[name] as Rule);
}

/** A copy of them. */
export function checkedTokens(tokens: Tokens, { vocabulary, modalities }: Prepared): number[] {
  const isList = (value: unknown): boolean =>
    Array.isArray(value) || value instanceof Int32Array || value instanceof Uint32Array;
  check("The input", tokens, ["a list of token ids, such as `engine.encode` makes", isList]);
  const ids = Array.from(tokens);
  const rule = whole(0, vocabulary - 1);
  const isRow = modalities.length > 0 ? whole(-(2 ** 31), -1)[1] : (): boolean => false;
  for (const id of ids) if (!isRow(id)) check("A token id", id, rule);
  return ids;
}
