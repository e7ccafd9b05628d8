// Looks for the candidates that reproduce an oracle case, from the likeliest ones outwards.
import { type Choices, type Code, type Doubt, doubtsOf } from "./code.ts";

export interface Outcome {
  readonly passed: boolean;
  /** The root mean square of the logits' errors; infinite if the engine refused. */
  readonly error: number;
}

export interface Findings {
  /** Those that pass; or else those that come clearly nearest, or the likeliest. */
  readonly choices: Choices;
  readonly passed: boolean;
  readonly tried: number;
  /** For each doubt that was tried in full, the other candidates that pass too. */
  readonly rivals: ReadonlyMap<string, readonly number[]>;
}

export function isTestable({ type, candidates }: Doubt): boolean {
  return type !== "untestable" && candidates.length > 1;
}

/** An error this many times smaller shows the better of two candidates that both pass, unless it is mere rounding. */
const CLEARLY_NEARER = 4;
const ROUNDING = 5e-6;

export async function search(
  model: Code,
  attempt: (choices: Choices) => Promise<Outcome>,
  budget: number,
): Promise<Findings> {
  const outcomes = new Map<string, Outcome & { choices: Choices; expanded?: boolean }>();
  const open = (choices: Choices): Doubt[] => doubtsOf(model, choices).filter(isTestable);
  const judge = async (choices: Choices): Promise<Outcome> => {
    const key = JSON.stringify(open(choices).map(({ about }) => [about, choices.get(about) ?? 0]));
    if (!outcomes.has(key)) outcomes.set(key, { ...(await attempt(choices)), choices });
    return outcomes.get(key) as Outcome;
  };
  const changes = ({ about, candidates }: Doubt, choices: Choices): [number, Choices][] =>
    [...candidates.keys()]
      .filter((index) => index !== (choices.get(about) ?? 0))
      .map((index) => [index, new Map(choices).set(about, index)]);
  const ranked = () => [...outcomes.values()].sort((a, b) => Number(b.passed) - Number(a.passed) || a.error - b.error);
  const isOver = (): boolean => outcomes.size >= budget || [...outcomes.values()].some(({ passed }) => passed);

  // Mending one of several mistakes tends to lower the error, so the nearest choices so far are varied next.
  await judge(new Map());
  while (!isOver()) {
    const varied = new Set(ranked().flatMap(({ expanded, error }) => (expanded ? error : [])));
    // Many changes have no effect; varying those again would learn nothing.
    const from = ranked().find(({ error }) => !varied.has(error));
    if (!from) break;
    from.expanded = true;
    const helpful: [error: number, about: string, index: number][] = [];
    for (const doubt of open(from.choices)) {
      for (const [index, choices] of changes(doubt, from.choices)) {
        if (isOver()) break;
        const { error } = await judge(choices);
        if (error < from.error) helpful.push([error, doubt.about, index]);
      }
    }
    // Changes that help alone often help together.
    const together = new Map(from.choices);
    for (const [, about, index] of helpful.sort(([a], [b]) => a - b)) {
      if (together.get(about) === from.choices.get(about) && !isOver())
        await judge(new Map(together.set(about, index)));
    }
  }
  let { choices, passed } = ranked()[0] as Outcome & { choices: Choices };
  const rivals = new Map<string, number[]>();
  if (!passed) {
    // Among many wrong candidates some are a little nearer by chance, which is no reason to prefer them.
    const isNearer = (await judge(choices)).error * CLEARLY_NEARER < (await judge(new Map())).error;
    return { choices: isNearer ? choices : new Map(), passed, tried: outcomes.size, rivals };
  }

  for (const doubt of open(choices)) {
    for (const [index, other] of changes(doubt, choices)) {
      const [now, then] = [await judge(choices), await judge(other)];
      const nearer = (a: Outcome, b: Outcome): boolean => b.error > ROUNDING && a.error * CLEARLY_NEARER < b.error;
      const likelier = index < (choices.get(doubt.about) ?? 0);
      if (then.passed && (nearer(then, now) || (likelier && !nearer(now, then)))) choices = other;
    }
  }
  for (const doubt of open(choices)) {
    rivals.set(doubt.about, []);
    for (const [index, other] of changes(doubt, choices))
      if ((await judge(other)).passed) rivals.get(doubt.about)?.push(index);
  }
  return { choices, passed, tried: outcomes.size, rivals };
}
