// What an inference matched, settled, guessed and couldn't place.
import type { Verdict } from "../../launcher/verify/verify.ts";
import { type Choices, chosen, doubtsOf } from "./code.ts";
import { readsOf } from "./descriptor.ts";
import type { Draft } from "./draft.ts";
import { type Findings, isTestable } from "./search.ts";
import type { Unplaced } from "./unplaced.ts";

export interface Decision {
  readonly about: string;
  readonly chosen: string;
  /** Why it is still a guess. */
  readonly because?: string;
}

export interface Report {
  readonly id: string;
  readonly model_type: string;
  readonly verified: boolean;
  /** Why not. */
  readonly unverified?: string | undefined;
  readonly matched: readonly string[];
  /** The config keys behind each field, and the other keys that have the same value. */
  readonly keys: readonly { field: string; key: string; value: unknown; same_value: readonly string[] }[];
  /** By the case: every other candidate fails it. */
  readonly settled: readonly Decision[];
  readonly guessed: readonly Decision[];
  readonly pinned: Readonly<Record<string, unknown>>;
  /** Keys that nothing reads and that can't be pinned. */
  readonly ignored: readonly string[];
  readonly unused: readonly string[];
  readonly unplaced: readonly Unplaced[];
  readonly candidates_tried: number;
  readonly verdict?: Verdict | undefined;
  /** The command to run next. */
  readonly next?: string | undefined;
}

export function decisionsOf({ model }: Draft, findings: Findings | undefined): Decision[] {
  const choices = findings?.choices ?? new Map();
  return doubtsOf(model, choices).flatMap((doubt) => {
    const { says, implied } = chosen(doubt, choices);
    const decision = { about: doubt.about, chosen: says };
    if (!isTestable(doubt)) return implied ? [] : { ...decision, because: "no case can show it" };
    if (!findings?.passed) return { ...decision, because: findings ? "no candidate passes the case" : "untried" };
    const rivals = findings.rivals.get(doubt.about)?.map((index) => doubt.candidates[index]?.says) ?? [];
    return rivals.length > 0 ? { ...decision, because: `the case also passes with: ${rivals.join("; ")}` } : decision;
  });
}

export function commentsOf(decisions: readonly Decision[]): Map<string, string> {
  return new Map(
    decisions.flatMap(({ about, chosen, because }) => (because ? [[about, `Guess at ${about}: ${chosen}.`]] : [])),
  );
}

export function readings(draft: Draft, choices: Choices): Pick<Report, "keys" | "pinned" | "ignored"> {
  const { fields, pins } = readsOf(draft, choices);
  const keys = fields.flatMap(({ name, keys: [key = ""], twins = [] }) =>
    draft.keys.values.has(key) ? { field: name, key, value: draft.keys.get(key), same_value: twins } : [],
  );
  return draft.unplaced.length > 0
    ? { keys: [], pinned: {}, ignored: [] }
    : { keys, pinned: pins.values, ignored: pins.loose };
}

/** Names from a checkpoint may hold anything, a terminal's escapes included. */
const printable = (line: string): string => line.replace(/\p{Cc}/gu, (char) => JSON.stringify(char).slice(1, -1));

function section(title: string, lines: readonly string[]): string[] {
  return lines.length > 0 ? [`${title}:`, ...lines.map((line) => `  ${printable(line)}`)] : [];
}

export function formatReport(report: Report): string {
  const key = ({ field, key, value, same_value }: Report["keys"][number]): string =>
    `${field}: ${key}${Array.isArray(value) ? "" : ` = ${value}`}${same_value.length > 0 ? ` (the same value as ${same_value.slice(0, 4).join(", ")})` : ""}`;
  return [
    ...section("Matched", report.matched),
    ...section("Read from config.json", report.keys.map(key)),
    ...section(
      "Pinned, since nothing reads them",
      Object.entries(report.pinned).map(([name, value]) => `${name} = ${JSON.stringify(value)}`),
    ),
    ...section("Neither read nor pinned", report.ignored),
    ...section("Unused tensors", report.unused),
    ...section(
      `Settled by expected.json, in ${report.candidates_tried} attempts; a key is proven only at the value that it has here`,
      report.settled.map(({ about, chosen }) => `${about}: ${chosen}`),
    ),
    ...section(
      "Guessed",
      report.guessed.map(({ about, chosen, because }) => `${about}: ${chosen} (${because})`),
    ),
    ...section(
      "Couldn't place",
      report.unplaced.flatMap(({ mechanism, tensors }) => [
        `No block for ${mechanism}`,
        ...tensors.map((name) => `  ${name}`),
      ]),
    ),
  ].join("\n");
}
