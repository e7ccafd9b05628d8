// How long the pipeline takes to decode a token at a short context.

/** Decode gets this much of the memory's measured rate. */
const BANDWIDTH_SHARE = 0.8;

export interface LayerWork {
  /** Of the layer's weights besides its routed experts. */
  readonly denseBytes: number;
  /** Experts that a token uses. */
  readonly active: number;
  readonly hitRate: number;
  /** Of one expert, in memory and on disk. */
  readonly expertBytes: number;
  readonly storedBytes: number;
}

export interface TokenWork {
  /** The head, the layers without experts, and recurrent state. */
  readonly otherBytes: number;
  readonly layers: readonly LayerWork[];
}

/** What a layer's reads run beside: nothing, its experts, or its attention too. */
export type Overlap = "none" | "experts" | "layer";

export interface TokenTime {
  readonly token_s: number;
  readonly compute_s: number;
  readonly read_s: number;
}

export function tokenTime(work: TokenWork, overlap: Overlap, memoryRate: number, diskRate: number): TokenTime {
  const computing = (bytes: number): number => bytes / (BANDWIDTH_SHARE * memoryRate);
  const time = { token_s: computing(work.otherBytes), compute_s: computing(work.otherBytes), read_s: 0 };
  for (const [index, { denseBytes, active, hitRate, expertBytes, storedBytes }] of work.layers.entries()) {
    const misses = active * (1 - hitRate);
    const read = misses > 0 ? (misses * storedBytes) / diskRate : 0;
    const compute = computing(denseBytes + active * expertBytes);
    // The expert that arrives last is computed after the reads, unless the next layer's have begun.
    const beside = { none: 0, experts: computing((active - Math.min(1, misses)) * expertBytes), layer: compute };
    // Nothing looks ahead to the first layer.
    time.token_s += compute + Math.max(0, read - beside[overlap === "layer" && index === 0 ? "experts" : overlap]);
    time.compute_s += compute;
    time.read_s += read;
  }
  return time;
}

/** Fitted to `npm run bench:cache`: real routing favours some experts and repeats itself, so a cache does better than its size. */
const LOCALITY = 2.2;

/**
 * The usual rate of such a cache, or the history's share of the `cap` most used experts if that is more. Each count starts
 * at 1, as a short history overrates them.
 */
export function hitRate(experts: number, cap: number, usage: readonly number[] = []): number {
  if (cap >= experts) return 1;
  const total = (counts: readonly number[]): number => counts.reduce((sum, count) => sum + count, 0);
  const mostUsed = (total([...usage].sort((a, b) => b - a).slice(0, cap)) + cap) / (total(usage) + experts);
  return Math.max(mostUsed, 1 - (1 - cap / experts) ** LOCALITY);
}
