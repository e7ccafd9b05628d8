import { median } from "../launcher/median.ts";
import type { Measurement, Results, Sample } from "./results.ts";
import type { Target } from "./scenarios.ts";
import { type CheckRow, judge } from "./streaming/checks.ts";

export interface Spread {
  median: number;
  min: number;
  max: number;
}

export interface Row {
  title: string;
  measure: Measurement["measure"];
  /** Each engine's median. */
  ours: number;
  peer: number;
  /** How many times as good ours is, turn by turn: neighbours in time share most of the machine's noise. */
  ratio: Spread;
  /** Of the machine's limit. */
  share?: { ours: number; peer: number } | undefined;
  /** How many times as good the archive's engine is as the locally built one. */
  archive?: Spread | undefined;
  target: Target;
  met: boolean;
}

function spread(values: number[]): Spread {
  return { median: median(values), min: Math.min(...values), max: Math.max(...values) };
}

export function isMet({ ratio, strictly, orShare, leastShare }: Target, reached: number, share: number = 0): boolean {
  const ahead = strictly ? reached > ratio : reached >= ratio;
  return (ahead || (orShare !== undefined && share >= orShare)) && share >= (leastShare ?? 0);
}

export function summarise(title: string, { measure, target, samples }: Measurement): Row {
  const quotients = (over: keyof Sample, under: keyof Sample): number[] =>
    samples.flatMap(({ [over]: top, [under]: bottom }) => (top && bottom ? [top / bottom] : []));
  const lessIsBetter = measure === "start" || measure === "memory";
  const advantage = (of: keyof Sample, over: keyof Sample): Spread =>
    spread(lessIsBetter ? quotients(over, of) : quotients(of, over));
  const ratio = advantage("ours", "peer");
  const share = samples[0]?.limit
    ? { ours: median(quotients("ours", "limit")), peer: median(quotients("peer", "limit")) }
    : undefined;
  return {
    title,
    measure,
    ours: median(samples.map(({ ours }) => ours)),
    peer: median(samples.map(({ peer }) => peer)),
    ratio,
    share,
    archive: samples[0]?.archive ? advantage("archive", "ours") : undefined,
    target,
    met: isMet(target, ratio.median, share?.ours),
  };
}

export function checksOf(results: Results): CheckRow[] {
  return Object.values(results).flatMap(({ title, checks = [] }) => checks.map((each) => judge(title, each)));
}

export function rowsOf(results: Results): Row[] {
  return Object.values(results).flatMap(({ title, measurements }) =>
    measurements.map((each) => summarise(title, each)),
  );
}
