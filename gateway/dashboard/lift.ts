// Which topic an expert serves, from how often each topic's tokens were routed to it.
import { type AtlasView, GENERAL, UNCERTAIN } from "./views.ts";

export interface TopicCounts {
  readonly name: string;
  readonly tokens: number;
  /** Of those tokens, how many went to each expert, row by row. */
  readonly routed: Uint32Array;
}

const LEAST_ROUTES = 10;
const LEAST_LIFT = 2;
/** Chance passes this once in 4,000 tries, and an expert has one try for each topic. */
const LEAST_G = 12;

/** The log-likelihood of so many hits at their own rate. */
function likelihood(hits: number, tries: number): number {
  const term = (count: number): number => (count > 0 ? count * Math.log(count / tries) : 0);
  return term(hits) + term(tries - hits);
}

function judge(
  counts: readonly TopicCounts[],
  tokens: number,
  cell: number,
): Record<"topic" | "lift" | "routed", number> {
  const routed = counts.reduce((sum, topic) => sum + (topic.routed[cell] ?? 0), 0);
  let best = { topic: UNCERTAIN, lift: 0, g: 0 };
  for (const [topic, own] of counts.entries()) {
    const hits = own.routed[cell] ?? 0;
    const [otherHits, otherTokens] = [routed - hits, tokens - own.tokens];
    // One more hit elsewhere keeps the lift finite.
    const lift = hits / own.tokens / ((otherHits + 1) / (otherTokens + 1));
    const g = 2 * (likelihood(hits, own.tokens) + likelihood(otherHits, otherTokens) - likelihood(routed, tokens));
    if (lift > best.lift) best = { topic, lift, g };
  }
  const verdict = best.lift < LEAST_LIFT ? GENERAL : best.g < LEAST_G ? UNCERTAIN : best.topic;
  return { topic: routed < LEAST_ROUTES ? UNCERTAIN : verdict, lift: Math.round(best.lift * 10) / 10, routed };
}

export function atlasOf(counts: readonly TopicCounts[]): AtlasView {
  const tokens = counts.reduce((sum, topic) => sum + topic.tokens, 0);
  const experts = Array.from({ length: counts[0]?.routed.length ?? 0 }, (_, cell) => judge(counts, tokens, cell));
  return {
    topics: counts.map(({ name }) => name),
    tokens,
    topic: experts.map(({ topic }) => topic),
    lift: experts.map(({ lift }) => lift),
    routed: experts.map(({ routed }) => routed),
  };
}
