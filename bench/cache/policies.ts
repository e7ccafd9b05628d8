// Cache policies for one layer. A step needs its experts together, so any that is cached when it starts is a hit.

/** For each decode step, the experts that it was routed to. */
export type Steps = readonly (readonly number[])[];

/** `keep` orders the step's experts and the cached ones; the first `cap` stay. */
function countHits(steps: Steps, cap: number, keep: (recentFirst: number[], step: number) => number[]): number {
  let cached: number[] = [];
  let hits = 0;
  steps.forEach((needed, step) => {
    const [found, missed] = [true, false].map((is) => needed.filter((expert) => cached.includes(expert) === is));
    hits += found?.length ?? 0;
    // The cached ones are computed first, while the others load.
    const used = [...(found ?? []), ...(missed ?? [])].reverse();
    cached = keep([...new Set([...used, ...cached])], step).slice(0, cap);
  });
  return hits;
}

export function lruHits(steps: Steps, cap: number): number {
  return countHits(steps, cap, (recentFirst) => recentFirst);
}

/** Knows the future, and keeps what is needed soonest. No policy that reads only on demand does better. */
export function optimalHits(steps: Steps, cap: number): number {
  return countHits(steps, cap, (experts, step) => {
    const nextUse = (expert: number): number => {
      const index = steps.findIndex((needed, later) => later > step && needed.includes(expert));
      return index < 0 ? steps.length : index;
    };
    const uses = new Map(experts.map((expert) => [expert, nextUse(expert)]));
    return experts.sort((a, b) => Number(uses.get(a)) - Number(uses.get(b)));
  });
}
