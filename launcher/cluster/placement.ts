// Which rank holds which expert of a layer: the planner's copy of the rule in native/runtime/cluster/deal.c.

export interface Share {
  /** The usage counts of its experts. */
  readonly usage: number[];
  /** Their sum. Each count starts at 1, so that experts without a history are alike. */
  readonly heat: number;
}

/**
 * Hottest first, each expert goes to the coolest rank with a free slot. What no slot holds is dealt by its own heat, so
 * that every drive gets as much to read. Ties go round the ranks from `first`.
 */
export function placeLayer(
  experts: number,
  caps: readonly number[],
  usage: ArrayLike<number> = [],
  first = 0,
): Share[] {
  const counts = Array.from({ length: experts }, (_, expert) => usage[expert] ?? 0).sort((a, b) => b - a);
  const ranks = caps.map((cap) => ({ cap, usage: [] as number[], held: 0, streamed: 0 }));
  const inTurn = [...ranks.slice(first % ranks.length), ...ranks.slice(0, first % ranks.length)];
  for (const count of counts) {
    const free = inTurn.filter(({ cap, usage }) => usage.length < cap);
    const load = free.length > 0 ? "held" : "streamed";
    const coolest = (free.length > 0 ? free : inTurn).reduce((best, rank) => (rank[load] < best[load] ? rank : best));
    coolest.usage.push(count);
    coolest[load] += count + 1;
  }
  return ranks.map(({ usage, held, streamed }) => ({ usage, heat: held + streamed }));
}
