// The numbers of NumPy's `default_rng`, with which some models chose constants that their checkpoints leave out.

const PCG_MULTIPLIER = 0x2360ed051fc65da44385df649fccf645n;
const POOL_WORDS = 4;

const fold = (word: number): number => (word ^ (word >>> 16)) >>> 0;

/** Each call hashes a 32-bit word under the next of a geometric series of keys. */
function hasher(key: number, ratio: number): (word: number) => number {
  return (word) => {
    const keyed = word ^ key;
    key = Math.imul(key, ratio);
    return fold(Math.imul(keyed, key));
  };
}

/** SeedSequence: spreads a 32-bit seed over PCG's two 128-bit inputs. */
function expandSeed(seed: number): [state: bigint, stream: bigint] {
  const hashIn = hasher(0x43b0d7e5, 0x931e8875);
  const pool = Uint32Array.from({ length: POOL_WORDS }, (_, index) => hashIn(index === 0 ? seed : 0));
  for (let from = 0; from < POOL_WORDS; from++) {
    for (let to = 0; to < POOL_WORDS; to++) {
      if (to === from) continue;
      const hashed = hashIn(pool[from] as number);
      pool[to] = fold(Math.imul(0xca01f9dd, pool[to] as number) - Math.imul(0x4973f715, hashed));
    }
  }
  const words = Uint32Array.from([...pool, ...pool], hasher(0x8b51f9dd, 0x58f38ded));
  const [a = 0n, b = 0n, c = 0n, d = 0n] = new BigUint64Array(words.buffer);
  return [(a << 64n) | b, (c << 64n) | d];
}

/** PCG64: a 128-bit linear congruence, whose halves are xored and then rotated by its top bits. */
function pcg64(seed: number): () => bigint {
  const [start, stream] = expandSeed(seed);
  const increment = (stream << 1n) | 1n;
  const step = (state: bigint): bigint => BigInt.asUintN(128, state * PCG_MULTIPLIER + increment);
  let state = step(step(0n) + start);
  return () => {
    state = step(state);
    const [word, turn] = [BigInt.asUintN(64, (state >> 64n) ^ state), state >> 122n];
    return BigInt.asUintN(64, (word >> turn) | (word << (64n - turn)));
  };
}

/** `default_rng(seed).integers(0, below, count)`, for a seed under 2^32 and a bound over it. */
export function numpyIntegers(seed: number, below: bigint, count: number): bigint[] {
  const next = pcg64(seed);
  // Lemire's method: the high half of a product, unless its low half is among the few that would bias it.
  const biased = (1n << 64n) % below;
  const values: bigint[] = [];
  while (values.length < count) {
    const product = next() * below;
    if (BigInt.asUintN(64, product) >= biased) values.push(product >> 64n);
  }
  return values;
}
