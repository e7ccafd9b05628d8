// A shared machine's speed drifts within seconds, so whatever is compared takes short turns side by side.
import type { Phase, PhaseName } from "./scenarios.ts";

/** A loaded engine. Its context starts with a fixed prefix, and all further tokens are random. */
export interface Contender {
  /** Leaves that many tokens of the prefix in the context. */
  rewind(depth: number): Promise<void>;
  /** Tokens a second over one batch, with logits for its last token. */
  prefill(tokens: number): Promise<number>;
  /** Tokens a second over that many steps, after one that isn't timed. */
  decode(tokens: number): Promise<number>;
}

export const DECODE_TURN_TOKENS = 16;

/** The context that a decode needs, with its untimed tokens. */
export function contextOf({ depth, tokens }: Pick<Phase, "depth" | "tokens">): number {
  return depth + tokens + Math.ceil(tokens / DECODE_TURN_TOKENS) + 2;
}

/** Measures each player once. Who goes first moves on with `turn`. */
export async function takeTurn<Name extends string, Player>(
  players: Readonly<Record<Name, Player>>,
  turn: number,
  measure: (player: Player) => Promise<number>,
): Promise<Record<Name, number>> {
  const names = Object.keys(players) as Name[];
  const first = turn % names.length;
  const values = {} as Record<Name, number>;
  for (const name of [...names.slice(first), ...names.slice(0, first)]) values[name] = await measure(players[name]);
  return values;
}

/** The setting with the highest rate in a trial of two turns. Noise only slows, so each one's best counts. */
export async function fasterSetting(rate: (on: boolean) => Promise<number>): Promise<boolean> {
  const settings = { on: true, off: false };
  const [early, late] = [await takeTurn(settings, 0, rate), await takeTurn(settings, 1, rate)];
  return Math.max(early.on, late.on) >= Math.max(early.off, late.off);
}

/**
 * Each turn's rates. A round is one prefill, or one decode cut into turns. `limit` is measured between the rounds, and
 * a turn gets the mean of the two around it.
 */
export async function playPhase<Name extends string>(
  contenders: Readonly<Record<Name, Contender>>,
  name: PhaseName,
  { depth, tokens }: Pick<Phase, "depth" | "tokens">,
  rounds: number,
  limit: () => Promise<number>,
): Promise<(Record<Name, number> & { limit: number })[]> {
  const turnTokens = name === "decode" ? DECODE_TURN_TOKENS : tokens;
  const samples: (Record<Name, number> & { limit: number })[] = [];
  let before = await limit();
  for (let round = 0; round < rounds; round++) {
    for (const contender of Object.values<Contender>(contenders)) await contender.rewind(depth);
    const turns: Record<Name, number>[] = [];
    for (let left = tokens; left > 0; left -= turnTokens) {
      const play = (contender: Contender): Promise<number> => contender[name](Math.min(left, turnTokens));
      turns.push(await takeTurn(contenders, samples.length + turns.length, play));
    }
    const after = await limit();
    samples.push(...turns.map((rates) => ({ ...rates, limit: (before + after) / 2 })));
    before = after;
  }
  return samples;
}
