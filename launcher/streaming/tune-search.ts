// Finds faster settings, one at a time. A machine's speed drifts, so each is compared only with its neighbours in time.
import { Refusal } from "../errors.ts";
import { median } from "../median.ts";
import { describeTuned, type Knob, type Tuned } from "./tune-profile.ts";

export interface Choice {
  readonly knob: Knob;
  /** Besides the default. */
  readonly values: readonly (number | boolean)[];
}

/** The same seed gives the same request. */
export type Trial = (values: Tuned, seed: number) => Promise<{ rate: number; ids: readonly number[] }>;

export interface Finding {
  readonly setting: Knob;
  readonly value: number | boolean;
  readonly decode_tps: number;
  readonly default_tps: number;
  /** The median of the rounds' gains over the default: 0.1 is 10% faster. */
  readonly gain: number;
  readonly chosen: boolean;
}

export async function search(
  choices: readonly Choice[],
  trial: Trial,
  { repeats, minGain }: { readonly repeats: number; readonly minGain: number },
): Promise<{ best: Tuned; findings: Finding[] }> {
  let best: Tuned = {};
  const findings: Finding[] = [];
  let seed = 0;
  for (const { knob, values } of choices) {
    const entries = [best, ...values.map((value) => ({ ...best, [knob]: value }))];
    const rates = entries.map((): number[] => []);
    for (let round = 0; round < repeats; round++) {
      // A new request each round, or the page cache would hold its experts from the last.
      seed++;
      let expected: string | undefined;
      for (let turn = 0; turn < entries.length; turn++) {
        const index = (round + turn) % entries.length;
        const { rate, ids } = await trial(entries[index] as Tuned, seed);
        expected ??= ids.join();
        if (ids.join() !== expected) {
          const tried = values.map((value) => describeTuned({ [knob]: value })).join(" or ");
          throw new Refusal(`The reply changed with ${tried}, so nothing was saved. Run \`coli verify\`.`);
        }
        rates[index]?.push(rate);
      }
    }
    const [defaults = [], ...others] = rates;
    const gains = others.map((own) => own.map((rate, round) => rate / (defaults[round] as number) - 1));
    // One lucky round proves nothing, so a winner is ahead in most.
    const scores = gains.map((each) => (2 * each.filter((gain) => gain > 0).length > repeats ? median(each) : -1));
    const winner = Math.max(...scores) >= minGain ? scores.indexOf(Math.max(...scores)) : -1;
    findings.push(
      ...values.map((value, index) => ({
        setting: knob,
        value,
        decode_tps: median(others[index] as number[]),
        default_tps: median(defaults),
        gain: median(gains[index] as number[]),
        chosen: index === winner,
      })),
    );
    best = entries[winner + 1] as Tuned;
  }
  return { best, findings };
}
