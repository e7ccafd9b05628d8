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

function computeTime(bytes: number, memoryRate: number): number {
  return bytes / (BANDWIDTH_SHARE * memoryRate);
}

/** `index` counts the layers that have experts. */
export function layerTime(
  layer: LayerWork,
  index: number,
  overlap: Overlap,
  memoryRate: number,
  diskRate: number,
): TokenTime {
  const { denseBytes, active, hitRate, expertBytes, storedBytes } = layer;
  const misses = active * (1 - hitRate);
  const read = misses > 0 ? (misses * storedBytes) / diskRate : 0;
  const compute = computeTime(denseBytes + active * expertBytes, memoryRate);
  // The expert that arrives last is computed after the reads, unless the next layer's have begun.
  const beside = {
    none: 0,
    experts: computeTime((active - Math.min(1, misses)) * expertBytes, memoryRate),
    layer: compute,
  };
  // Nothing looks ahead to the first layer.
  const stall = Math.max(0, read - beside[overlap === "layer" && index === 0 ? "experts" : overlap]);
  return { token_s: compute + stall, compute_s: compute, read_s: read };
}

export function tokenTime(work: TokenWork, overlap: Overlap, memoryRate: number, diskRate: number): TokenTime {
  const other = computeTime(work.otherBytes, memoryRate);
  const time = { token_s: other, compute_s: other, read_s: 0 };
  for (const [index, layer] of work.layers.entries()) {
    const { token_s, compute_s, read_s } = layerTime(layer, index, overlap, memoryRate, diskRate);
    time.token_s += token_s;
    time.compute_s += compute_s;
    time.read_s += read_s;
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
